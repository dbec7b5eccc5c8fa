// Giving each finding its checked fix, and the report its one combined fix.
#pragma once

#include "analyzer/checks/loading/diagnosis.h"

void cures_find(struct diagnosis *diagnosis);
