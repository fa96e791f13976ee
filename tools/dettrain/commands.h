// Each command returns false after recording an error. Results go to standard output.
#pragma once

#include "tools/dettrain/arguments.h"

bool command_train(const Arguments *arguments, Error *error);
bool command_models(const Arguments *arguments, Error *error);
bool command_plan(const Arguments *arguments, Error *error);
bool command_eval(const Arguments *arguments, Error *error);
bool command_selftest(const Arguments *arguments, Error *error);
bool command_summary(const Arguments *arguments, Error *error);
bool command_verify(const Arguments *arguments, Error *error);
bool command_diff(const Arguments *arguments, Error *error);
bool command_inspect(const Arguments *arguments, Error *error);
bool command_predict(const Arguments *arguments, Error *error);
bool command_bench(const Arguments *arguments, Error *error);
