#include "loader/streamed.h"

#include "codecs/tile_stream.h"
#include "core/error.h"

uint64_t hr_streamed_width(const hr_window *window, uint64_t memory, uint64_t sink_bytes) {
    return hr_window_is_sequential(window) ? 1 : memory / (sink_bytes + HR_TILE_STREAM_BYTES);
}

static hr_status drain(hr_crew *crew, int32_t worker, size_t item, const hr_job *job,
                       hr_tile_stream *stream, const hr_stretch_sink *sink, hr_error *error) {
    while (hr_crew_wants(crew, item)) {
        uint8_t *values = NULL;
        hr_tile stretch;
        HR_TRY(sink->lend(sink->state, &values, error));
        HR_TRY(hr_tile_stream_next(stream, values, sink->capacity, &stretch, error));
        if (stretch.count == 0) {
            break;
        }
        HR_TRY(sink->restore(sink->state, job, &stretch, error));
        hr_crew_progress(crew, worker, stretch.count);
    }
    return HR_OK;
}

void hr_streamed_work(hr_crew *crew, int32_t worker, const hr_window *window,
                      const hr_stretch_sink *sink) {
    for (size_t item = hr_crew_claim(crew, 1); hr_crew_wants(crew, item);
         item = hr_crew_claim(crew, 1)) {
        const hr_streamed_tile *next = &window->streamed[item];
        const hr_plan *plan = next->job->plan;
        hr_error error;
        hr_tile_stream *stream = NULL;
        hr_status status = hr_tile_stream_open(plan->source, &plan->format, next->tile,
                                               crew->call->context->simd, &stream, &error);
        if (status == HR_OK) {
            status = drain(crew, worker, item, next->job, stream, sink, &error);
            hr_tile_stream_close(stream);
        }
        if (status != HR_OK) {
            hr_name_tile(plan, next->tile->index, &error);
            hr_crew_fail(crew, item, &error);
        }
    }
}
