// A machine that a trace was recorded on. Only system/ touches it, and every question is answered
// yes, no or unknown.
//
// Each answer is kept, so a report sees one state of the disk, and sealing is storing what was
// kept. A sealed answer comes first; the disk is asked only if this is the traced machine.
// Answers live as long as the program. All paths are absolute.
#pragma once

#include "analyzer/base/error.h"
#include "analyzer/base/list.h"
#include "analyzer/base/redaction.h"
#include "analyzer/trace/trace.h"

enum answer {
    ANSWER_UNKNOWN = 0,
    ANSWER_YES,
    ANSWER_NO,
};

struct machine {
    const char *host;
    string_list runs; // those that it answers for
    bool is_here;     // the disk may be asked
    bool is_sealed;
    struct kept_answer *answers;
    struct buffer question; // the one being asked
};

// The machine that we run on, with nothing asked yet.
struct machine *machine_here(void);
// The content of a seal file. With a redaction, which may be NULL, it holds only the answers that
// were asked for since the program started.
struct buffer machine_seal(const struct machine *machine, struct redaction *redaction);
// NULL if the file is no seal.
struct machine *machine_unseal(struct trace *trace, const char *file, struct damage *damage);
