// The only libraries that load are the stand-ins, which are linked in.
#pragma once

enum { RTLD_LAZY = 1, RTLD_LOCAL = 0, RTLD_GLOBAL = 0x100 };

#define dlopen standin_dlopen
#define dlsym standin_dlsym
void *dlopen(const char *file, int flags);
void *dlsym(void *library, const char *name);
char *dlerror(void);
