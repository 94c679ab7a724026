#include "progtool/train.h"

#include "api/api.h"
#include "interp/feeds.h"
#include "interp/state.h"
#include "io/npz.h"
#include "io/samples.h"
#include "ir/weight.h"
#include "kernels/convert.h"

enum { REPORTED_STEPS = 10 };

/* An int64 weight that says where training has got to. It is added only where that matters: for the next batch, or for
 * random numbers. */
static const char state_name[] = "@TRAIN_STATE@";
enum { STATE_VERSION = 1 };
enum { AT_VERSION, AT_STEPS, STATE_LENGTH };

const pt_option_def *pt_train_options(void) {
    static const pt_option_def options[] = {
        {"loss", "NAME", "the number to report for each step"},
        {"steps", "N", "how many steps to take (default: one for each batch)"},
        {"seed", "N", "of the random numbers of ops that have no seed of their own (default: 0)"},
        {"threads", "N", "how many threads to use (default: all processors)"},
        {0},
    };
    return options;
}

static bool check_idle(const pt_model *model, pt_error *error) {
    return !model->runners || pt_misuse(error, "the model's weights cannot change while it has runners");
}

typedef struct initialization {
    pt_model *model, *startup;
} initialization;

static bool initialize(pt_pass_run *run, void *context) {
    const initialization *job = context;
    int64_t seed = 0;
    if (!pt_model_is_sound(job->model, run->error) || !check_idle(job->model, run->error) ||
        !pt_option_integer(run, "seed", 0, INT64_MAX, &seed))
        return false;
    pt_session *session = pt_session_new(run->scratch, run->program, run->error);
    if (!session)
        return false;
    pt_session_seed(session, ~(uint64_t)seed);
    pt_named_tensors outputs;
    return pt_session_run(session, &(pt_run_request){0}, &outputs, run->error) &&
           pt_keep_state(run->scratch, job->model->program, run->program, session,
                         pt_find_written(run->scratch, run->program), run->error);
}

/* The work allocates from both models' arenas, so each has to be guarded. */
static bool initialize_from_startup(pt_pass_run *run, void *context) {
    return pt_api_do(context, run->error);
}

bool pt_model_initialize(pt_model *model, pt_model *startup, const char *const *options, pt_error *error) {
    initialization both = {model, startup};
    pt_job job = {
        .work = initialize, .context = &both, .model = startup, .option_defs = pt_train_options(), .options = options};
    return pt_api_do(&(pt_job){.work = initialize_from_startup, .context = &job, .arena = model->arena}, error);
}

typedef struct trainer {
    pt_model *model;
    const pt_training *training;
    pt_values *results;

    pt_pass_run *run;
    pt_session *session;
    const char *loss;
    int64_t steps, earlier_steps, seed, threads;
    pt_paths files;
    size_t batch_count;
    pt_arena *batch_arena;
    pt_named_tensors batch;
    bool *has_changed; /* by id: an op writes it, or a batch has given it */
    PT_VEC(double) losses;
    /* Steps in which loss scaling let the update go ahead, and those in which it did not. A job that merges gradients
     * has steps that are neither. */
    size_t sound_steps, skipped_steps;
    bool scales_loss, has_checked, has_overflowed; /* the last two are of the present step */
} trainer;

static bool has_op(const pt_program *program, unsigned traits, int role) {
    PT_EACH(block, program->blocks)
        PT_EACH(op, (*block)->ops)
            if (pt_op_has(*op, traits) || (pt_op_role(*op) & role))
                return true;
    return false;
}

static bool read_settings(trainer *t) {
    pt_pass_run *run = t->run;
    const pt_training *training = t->training;
    if (training->path && !pt_sample_files(run->scratch, training->path, &t->files, run->error))
        return false;
    t->batch_count = training->path ? t->files.count : training->batch_count;
    t->steps = (int64_t)PT_MAX(t->batch_count, 1);
    t->loss = pt_option_text(run, "loss", NULL);
    if (!pt_option_integer(run, "steps", 0, INT32_MAX, &t->steps) ||
        !pt_option_integer(run, "seed", 0, INT64_MAX, &t->seed) ||
        !pt_option_integer(run, "threads", 1, PT_MOST_THREADS, &t->threads))
        return false;
    return t->loss || !t->steps || pt_misuse(run->error, "train needs the name of the loss, as --loss NAME");
}

static bool read_state(trainer *t) {
    const pt_var *var = pt_block_find(t->run->program->blocks.at[0], state_name);
    if (!var || (pt_var_is_stored(var) && !var->weight))
        return true;
    int64_t state[STATE_LENGTH] = {0};
    int64_t length = var->weight && var->weight->dtype == PT_INT64 ? pt_shape_count(&var->weight->shape) : 0;
    if (length)
        pt_weight_read(var->weight, 0, PT_MIN(length, STATE_LENGTH), state);
    if (state[AT_VERSION] > STATE_VERSION)
        return pt_fail(t->run->error, "the training state is of version %lld, which needs a later progtool",
                       (long long)state[AT_VERSION]);
    t->earlier_steps = state[AT_STEPS];
    bool is_sound = state[AT_VERSION] == STATE_VERSION && length == STATE_LENGTH && t->earlier_steps >= 0 &&
                    t->earlier_steps < INT64_MAX - INT32_MAX;
    return is_sound || pt_fail(t->run->error, "\"%s\" is not a version and a count of steps", state_name);
}

static void write_state(const trainer *t) {
    pt_program *program = t->run->program;
    pt_var *var = pt_block_find(program->blocks.at[0], state_name);
    if (!var && t->batch_count < 2 && !has_op(program, PT_TRAIT_RANDOM, 0))
        return;
    pt_var fields = {.name = state_name,
                     .kind = PT_VAR_TENSOR,
                     .dtype = PT_INT64,
                     .flags = PT_PERSISTABLE | PT_STOP_GRADIENT,
                     .dims = PT_INTS(STATE_LENGTH)};
    var = var ? var : pt_var_declare(program->blocks.at[0], &fields);
    int64_t state[] = {[AT_VERSION] = STATE_VERSION, [AT_STEPS] = t->earlier_steps + (int64_t)t->losses.count};
    var->weight = pt_weight_new(
        program,
        &(pt_tensor){.kind = PT_VALUE_TENSOR, .dtype = PT_INT64, .shape = PT_SHAPE(STATE_LENGTH), .data = state});
}

static bool load_batch(trainer *t, size_t index) {
    if (!t->training->path) {
        t->batch = t->batch_count ? t->training->batches[index]->tensors : (pt_named_tensors){0};
        return true;
    }
    if (t->batch_count == 1 && t->losses.count)
        return true;
    pt_arena_clear(t->batch_arena);
    t->batch = (pt_named_tensors){0};
    return pt_npz_load(t->batch_arena, t->files.at[index], &t->batch, t->run->error);
}

static bool note_check(void *context, const pt_call *call, pt_error *error) {
    trainer *t = context;
    if (!pt_op_has(call->op, PT_TRAIT_UNSCALES))
        return true;
    t->has_checked = true;
    PT_EACH(output, call->outputs)
        if (output->value->dtype == PT_BOOL)
            t->has_overflowed |= pt_load_integer(PT_BOOL, output->value->data, 0) != 0;
    return true;
}

/* Each step's random numbers depend on its number alone, so that training resumes exactly. */
static bool take_step(trainer *t, int64_t step) {
    pt_error *error = t->run->error;
    size_t index = (size_t)step % PT_MAX(t->batch_count, 1);
    if (!load_batch(t, index))
        return false;
    PT_EACH(given, t->batch) {
        const pt_var *weight = pt_fed_weight(t->run->program, given);
        if (weight)
            t->has_changed[weight->id] = true;
    }
    pt_rng seeds = {pt_rng_next(&(pt_rng){(uint64_t)t->seed}) + (uint64_t)step};
    pt_session_seed(t->session, pt_rng_next(&seeds));
    pt_run_request request = {.inputs = t->batch.at,
                              .input_count = t->batch.count,
                              .fetch = &t->loss,
                              .fetch_count = 1,
                              .threads = (int)t->threads,
                              .observe = t->scales_loss ? note_check : NULL,
                              .observer_context = t};
    t->has_checked = t->has_overflowed = false;
    pt_named_tensors outputs;
    if (!pt_session_run(t->session, &request, &outputs, error))
        return t->training->path ? pt_failed_at(error, "step %lld, on %s", (long long)step + 1, t->files.at[index])
                                 : pt_failed_at(error, "step %lld", (long long)step + 1);
    const pt_tensor *loss = &outputs.at[0].value;
    if (pt_tensor_count(loss) != 1 || !pt_dtype_is_real(loss->dtype))
        return pt_fail(error, "the loss \"%s\" is %s %s, but must be one number", t->loss, pt_dtype_name(loss->dtype),
                       pt_shape_text(&loss->shape).text);
    PT_PUSH(t->run->scratch, &t->losses, pt_load_double(loss->dtype, loss->data, 0));
    t->skipped_steps += t->has_overflowed;
    t->sound_steps += t->has_checked && !t->has_overflowed;
    return true;
}

static bool take_steps(trainer *t) {
    for (int64_t step = 0; step < t->steps; step++) {
        if (!take_step(t, t->earlier_steps + step))
            return false;
        double loss = t->losses.at[step];
        char stage[64];
        snprintf(stage, sizeof stage, "loss %-11.6g step", loss);
        pt_pass_progress(t->run, stage, (size_t)step + 1, (size_t)t->steps);
        if (t->training->after_step && !t->training->after_step(t->training->context, step, loss))
            break;
    }
    return true;
}

static void report_losses(const trainer *t) {
    const pt_pass_run *run = t->run;
    size_t count = t->losses.count, stride = (count + REPORTED_STEPS - 1) / REPORTED_STEPS;
    json_t *list = pt_json_list(run->json, "losses");
    for (size_t i = 0; i < count; i++) {
        double loss = t->losses.at[i];
        json_array_append_new(list, isfinite(loss) ? json_real(loss) : json_null());
        if (i == 0 || (i + 1) % stride == 0 || i + 1 == count)
            pt_text_printf(run->text, "step %lld: loss %g\n", (long long)t->earlier_steps + (long long)i + 1, loss);
    }
    json_object_set_new(run->json, "skipped_steps", json_integer((json_int_t)t->skipped_steps));
    if (t->skipped_steps)
        pt_text_printf(run->text, "loss scaling skipped %zu of %zu steps\n", t->skipped_steps, count);
    if (has_op(run->program, PT_TRAIT_COLLECTIVE, 0))
        pt_text_add(run->text, "the collective ops ran as if this were the only rank\n");
}

static bool check_progress(const trainer *t) {
    if (t->sound_steps || !t->skipped_steps)
        return true;
    pt_error_set(t->run->error, PT_FAILED, "no step was taken: the gradients were NaN or infinite in each");
    pt_error_hint(t->run->error, isfinite(t->losses.at[t->losses.count - 1])
                                     ? "the loss is finite, so take more steps for the loss scale to fall"
                                     : "so is the loss; `progtool run --stop-at-nan` names the op where that begins");
    return false;
}

static bool train(pt_pass_run *run, void *context) {
    trainer *t = context;
    t->run = run;
    if (!check_idle(t->model, run->error) || !read_settings(t) || !read_state(t))
        return false;
    if (!t->steps)
        return true;
    if (!has_op(run->program, PT_TRAIT_OPTIMIZER, PT_ROLE_OPTIMIZE)) {
        pt_error_set(run->error, PT_FAILED, "the program has no optimizer");
        pt_error_hint(run->error, "append one with `progtool grad --optimizer adam`");
        return false;
    }
    t->has_changed = pt_find_written(run->scratch, run->program);
    t->scales_loss = has_op(run->program, PT_TRAIT_UNSCALES, 0);
    t->batch_arena = pt_arena_new(run->scratch);
    t->session = pt_session_new(run->scratch, run->program, run->error);
    if (!t->session || !take_steps(t))
        return false;
    report_losses(t);
    int64_t count = (int64_t)t->losses.count;
    if (!check_progress(t) || !pt_values_set(t->results, "losses", PT_FP64, 1, &count, t->losses.at, run->error) ||
        !pt_keep_state(run->scratch, run->program, run->program, t->session, t->has_changed, run->error))
        return false;
    write_state(t);
    return true;
}

pt_values *pt_model_train(pt_model *model, const pt_training *training, const char *const *options, pt_report *report,
                          pt_error *error) {
    trainer t = {.model = model, .training = training, .results = pt_values_new(error)};
    pt_job job = {.work = train,
                  .context = &t,
                  .model = model,
                  .option_defs = pt_train_options(),
                  .options = options,
                  .report = report};
    if (t.results && pt_values_set(t.results, "losses", PT_FP64, 1, &(int64_t){0}, &(double){0}, error) &&
        pt_api_do(&job, error))
        return t.results;
    pt_values_free(t.results);
    return NULL;
}
