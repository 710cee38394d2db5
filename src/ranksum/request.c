#include "ranksum/request.h"

#include "core/error.h"
#include "core/sized.h"

#include <inttypes.h>

#define DEFAULT_PSEUDOCOUNT 1e-9 /* scanpy's */

static hr_status check_choice(int value, int last, const char *type_name, hr_error *error) {
    return value < 0 || value > last
               ? HR_FAIL(error, HR_ERROR_ARGUMENT, "%d is not an %s", value, type_name)
               : HR_OK;
}

static hr_status make_rules(const hr_ranksum_options *options, hr_test_rules *rules,
                            hr_error *error) {
    HR_TRY(check_choice((int)options->alternative, HR_ALTERNATIVE_LESS, "hr_alternative", error));
    HR_TRY(
        check_choice((int)options->correction, HR_CORRECTION_BONFERRONI, "hr_correction", error));
    HR_TRY(check_choice((int)options->scale, HR_SCALE_LINEAR, "hr_value_scale", error));
    if (options->log_base != 0 && !(options->log_base > 1 && isfinite(options->log_base))) {
        return HR_FAIL(error, HR_ERROR_ARGUMENT, "log_base must be finite and above 1, not %g",
                       options->log_base);
    }
    *rules = (hr_test_rules){.corrects_ties = options->no_tie_correction == 0,
                             .continuity = options->continuity != 0,
                             .alternative = options->alternative,
                             .scale = options->scale,
                             .ln_base = options->log_base != 0 ? log(options->log_base) : 1,
                             .pseudocount = options->pseudocount != NULL ? *options->pseudocount
                                                                         : DEFAULT_PSEUDOCOUNT};
    if (!(rules->pseudocount >= 0 && isfinite(rules->pseudocount))) {
        return HR_FAIL(error, HR_ERROR_ARGUMENT,
                       "the pseudocount must be finite and not negative, but is %g",
                       rules->pseudocount);
    }
    return HR_OK;
}

hr_status hr_request_import(const hr_labels *labels, const hr_ranksum_options *options,
                            const hr_ranksum_results *results, hr_request *request,
                            hr_error *error) {
    HR_REQUIRE(labels, error);
    HR_REQUIRE(results, error);
    HR_TRY(hr_sized_import(&request->labels, sizeof *labels, labels, "hr_labels", error));
    HR_TRY(
        hr_sized_import(&request->options, sizeof *options, options, "hr_ranksum_options", error));
    HR_TRY(
        hr_sized_import(&request->results, sizeof *results, results, "hr_ranksum_results", error));
    const hr_ranksum_results *given = &request->results;
    if (request->options.top < 0) {
        return HR_FAIL(error, HR_ERROR_ARGUMENT, "top is %" PRId64, request->options.top);
    }
    if (request->options.top == 0 && given->gene != NULL) {
        return HR_FAIL(error, HR_ERROR_ARGUMENT, "the table `gene` needs `top`");
    }
    request->wanted[HR_OUTPUT_U] = given->u;
    request->wanted[HR_OUTPUT_Z] = given->z;
    request->wanted[HR_OUTPUT_P] = given->p;
    request->wanted[HR_OUTPUT_FOLD_CHANGE] = given->log2_fold_change;
    request->wanted[HR_OUTPUT_NEG_LOG10_P] = given->neg_log10_p;
    request->wanted[HR_OUTPUT_AUC] = given->auc;
    request->wanted[HR_OUTPUT_MEAN] = given->mean;
    request->wanted[HR_OUTPUT_MEAN_OTHER] = given->mean_other;
    request->wanted[HR_OUTPUT_SHARE] = given->share;
    request->wanted[HR_OUTPUT_SHARE_OTHER] = given->share_other;
    return make_rules(&request->options, &request->rules, error);
}
