#include "analyzer/cli/support/sealing.h"

#include "analyzer/gpu/place.h"
#include "analyzer/loader/follow.h"
#include "analyzer/loader/resolve.h"
#include "analyzer/render/loading/libs.h"
#include "analyzer/render/loading/why.h"

static void processes_ask(const struct recording *recording, bool everything)
{
    list_each(process, &recording->processes) {
        if (!process_loads_anything(*process))
            continue;
        struct linker *linker = linker_follow(*process);
        json_t *answers = json_pack("[o]", libs_json(linker));
        if (everything) {
            why_library(answers, linker, "", WHY_ALL);
            list_each(object, &linker->objects)
                mapped_symbols(linker, *object);
        }
        json_decref(answers);
        linker_free(linker);
    }
}

struct report *sealing_ask_report(struct recording *recording)
{
    processes_ask(recording, false);
    return report_build(recording, NULL);
}

void sealing_ask_stacks(const struct recording *recording)
{
    list_each(process, &recording->processes)
        list_each(stack, &(*process)->native_stacks)
            if (*stack && (*process)->cuda_start_ns)
                list_each(frame, &(*stack)->frames)
                    native_frame_function(*process, frame);
}

void sealing_ask_everything(struct recording *recording)
{
    sealing_ask_report(recording);
    sealing_ask_stacks(recording);
    processes_ask(recording, true);
}
