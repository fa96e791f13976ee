#pragma once

// Seconds since an arbitrary moment, for pacing and benchmarks. No result depends on it.
double seconds_now(void);
