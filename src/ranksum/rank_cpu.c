/* For each piece of genes the threads make its tiles, rank its genes, and write its results. */
#include "ranksum/rank.h"

#include "context/stage.h"
#include "context/tasks.h"
#include "core/error.h"
#include "ops/sort_quick.h"
#include "ranksum/cpu_columns.h"
#include "ranksum/cpu_tally.h"
#include "ranksum/slice.h"

#include <stdlib.h>

enum {
    /* Neighbouring genes share the cache lines of their tiles, if a thread ranks them in turn. */
    MAX_TASK_GENES = 8,
    TASKS_PER_WORKER = 16, /* so that the last ones end at about the same time */
    WRITTEN_CLASSES = 32,  /* by one task, */
    WRITTEN_GENES = 128    /* which takes about 0.3 ms */
};

/* Of the progress, as measured on log values. */
#define SURVEY_SHARE 0.05
#define TILES_END 0.3
#define TALLIES_END 0.9

typedef struct piece_work {
    const hr_cpu_plan *plan;
    hr_piece piece;
    uint64_t task_genes;
    uint64_t class_blocks;
} piece_work;

/* Genes differ in size a thousandfold, and a large one that came last would keep all other threads
 * waiting. So a task's number goes in the low half of its place in the queue, below its words. */
static uint64_t queue_largest_first(const piece_work *work) {
    const hr_cpu_plan *plan = work->plan;
    const uint64_t tasks = hr_divide_up(work->piece.genes, work->task_genes);
    for (uint64_t task = 0; task < tasks; task++) {
        plan->queue[task] = (int64_t)task;
    }
    for (uint32_t gene = 0; gene < work->piece.genes; gene++) {
        const uint64_t words = hr_gene_words(plan, work->piece.first + gene) / MAX_TASK_GENES;
        plan->queue[gene / work->task_genes] -= (int64_t)(words << 32);
    }
    hr_quick_sorter(sizeof *plan->queue, plan->simd)(plan->queue, plan->queue + tasks, tasks);
    return tasks;
}

static bool tally_genes(void *shared, uint64_t task, int32_t worker) {
    const piece_work *work = shared;
    const hr_cpu_plan *plan = work->plan;
    const uint64_t begin = (uint32_t)plan->queue[task] * work->task_genes;
    const uint64_t end = hr_min_u64(begin + work->task_genes, work->piece.genes);
    for (uint32_t gene = (uint32_t)begin; gene < end; gene++) {
        hr_load_column(plan, work->piece, gene, &plan->rankers[worker]);
        plan->job->tables.has_nan[work->piece.first + gene] =
            !hr_tally_gene(plan, &plan->rankers[worker], gene);
    }
    return true;
}

HR_INLINE hr_comparison comparison_of(const hr_cpu_plan *plan, const hr_test_rules *rules,
                                      uint32_t each, uint32_t gene) {
    const hr_design *design = plan->job->design;
    const uint64_t place = (uint64_t)gene * design->classes + each;
    const hr_class_tally *tally = &plan->tallies[place];
    const hr_base_tally *base = &plan->bases[gene];
    const uint32_t size = hr_class_size(design, each);
    return (hr_comparison){.own = hr_side_of(rules, size, tally->expressed, tally->sum),
                           .other = design->reference != HR_NO_CLASS
                                        ? base->side
                                        : hr_side_of(rules, base->side.size - size,
                                                     base->side.expressed - tally->expressed,
                                                     tally->rest_sum),
                           .twice_u = tally->twice_u,
                           .ties = plan->ties != NULL ? plan->ties[place] : base->ties,
                           .is_constant = tally->is_constant};
}

static void write_row(const piece_work *work, uint32_t each, uint32_t begin, uint32_t end) {
    const hr_rank_job *job = work->plan->job;
    const hr_test_rules rules = job->rules;
    const hr_tables tables = job->tables;
    const uint64_t start =
        (job->design->row_of_class[each] - tables.first_row) * tables.stride + work->piece.first;
    for (uint32_t gene = begin; gene < end; gene++) {
        if (tables.has_nan[work->piece.first + gene]) {
            hr_store_nan(&tables, start + gene);
        } else {
            const hr_comparison comparison = comparison_of(work->plan, &rules, each, gene);
            hr_store_results(&rules, &comparison, &tables, start + gene);
        }
    }
}

/* Tasks that run together take different rows, so that they do not wait for the same fresh page. */
static bool write_results(void *shared, uint64_t task, int32_t worker) {
    (void)worker;
    const piece_work *work = shared;
    const hr_rank_job *job = work->plan->job;
    const uint64_t first_class = task % work->class_blocks * WRITTEN_CLASSES;
    const uint64_t end_class = hr_min_u64(first_class + WRITTEN_CLASSES, job->design->classes);
    const uint32_t begin = (uint32_t)(task / work->class_blocks * WRITTEN_GENES);
    const uint32_t end = (uint32_t)hr_min_u64(begin + WRITTEN_GENES, work->piece.genes);
    for (uint32_t each = (uint32_t)first_class; each < end_class; each++) {
        if (hr_tables_have_row(&job->tables, job->design->row_of_class[each])) {
            write_row(work, each, begin, end);
        }
    }
    return true;
}

static hr_status rank_piece(const hr_call *call, const hr_cpu_plan *plan, hr_piece piece) {
    const uint64_t even_genes = piece.genes / ((uint64_t)plan->workers * TASKS_PER_WORKER);
    piece_work work = {plan, piece, hr_min_u64(hr_max_u64(even_genes, 1), MAX_TASK_GENES),
                       hr_divide_up(plan->job->design->classes, WRITTEN_CLASSES)};
    hr_stage stage;
    hr_call part = hr_call_stage(call, &stage, 0, TILES_END);
    if (plan->has_tiles) {
        HR_TRY(hr_make_tiles(&part, plan, piece));
    }
    part = hr_call_stage(call, &stage, plan->has_tiles ? TILES_END : 0, TALLIES_END);
    HR_TRY(hr_tasks_run(&part, queue_largest_first(&work), tally_genes, &work));
    part = hr_call_stage(call, &stage, TALLIES_END, 1);
    return hr_tasks_run(&part, work.class_blocks * hr_divide_up(piece.genes, WRITTEN_GENES),
                        write_results, &work);
}

static hr_status rank_pieces(const hr_call *call, hr_cpu_plan *plan) {
    HR_TRY(hr_cpu_plan_make(call, plan));
    const uint32_t genes = plan->job->matrix.genes;
    hr_status status = HR_OK;
    for (uint32_t first = 0; first < genes && status == HR_OK;) {
        const hr_piece piece = hr_piece_from(plan, first);
        first += piece.genes;
        hr_stage stage;
        hr_call part =
            hr_call_stage(call, &stage, (double)piece.first / genes, (double)first / genes);
        part.threads = plan->workers;
        status = rank_piece(&part, plan, piece);
    }
    free(plan->memory);
    return status;
}

static hr_status rank_sparse(const hr_call *call, const hr_rank_job *job, hr_survey *survey) {
    hr_stage stage;
    hr_call part = hr_call_stage(call, &stage, 0, SURVEY_SHARE);
    HR_TRY(hr_survey_host(&part, &job->matrix, survey));
    hr_cpu_plan plan = {
        .job = job, .gene_entries = survey->gene_entries, .is_canonical = survey->is_canonical};
    part = hr_call_stage(call, &stage, SURVEY_SHARE, 1);
    return rank_pieces(&part, &plan);
}

hr_status hr_rank_cpu(const hr_call *call, const hr_rank_job *job) {
    if (job->matrix.format == HR_MATRIX_DENSE) {
        return rank_pieces(call, &(hr_cpu_plan){.job = job, .is_canonical = true});
    }
    const uint64_t bytes = job->matrix.genes * sizeof(uint64_t);
    HR_TRY(hr_rank_check_room(call, bytes, call->host_limit, "counting each gene's entries"));
    void *gene_entries = NULL;
    HR_TRY(hr_call_allocate_host(call, bytes, &gene_entries));
    hr_call rest = *call;
    rest.host_limit -= bytes;
    const hr_status status = rank_sparse(&rest, job, &(hr_survey){gene_entries, false});
    free(gene_entries);
    return status;
}
