// The layout of what every launch runs and reads. A framework pushes it out of the caches, the TLB
// and the branch predictors between any two launches, and then pays for what it displaced. So the
// cost of a launch goes by the pages, lines and jumps that it takes.
#pragma once

// A function that takes in all that it calls, from any file, except what is COLD.
#define HOT __attribute__((hot, flatten))
// One that a launch from a known site does not reach.
#define COLD __attribute__((cold, noinline))
// A small variable, which shares a page with the others.
#define HOT_DATA __attribute__((section(".data.hot")))
