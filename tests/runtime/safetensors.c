#include "runtime/safetensors.h"
#include "tests/support/test.h"

static const char *file_of(const char *header, size_t data_bytes) {
    uint64_t length = strlen(header);
    char *bytes = pool_allocate(test_pool(), 8 + length + data_bytes + 1, 1);
    memcpy(bytes, &length, 8);
    memcpy(bytes + 8, header, length + 1);
    for (char *quote = NULL; (quote = strchr(bytes + 8, '\''));)
        *quote = '"';
    return test_file("t.safetensors", bytes, 8 + length + data_bytes);
}

TEST(the_header_is_padded_and_in_the_order_given) {
    StoredTensor tensors[] = {{"z", "F32", 2, {2, 3}, 0, 24}, {"a", "I64", 0, {0}, 0, 8}};
    size_t size = 0;
    char *header = tensor_file_header(test_pool(), json_pack("{s:s}", "k", "v"), tensors, 2, &size);
    ck_assert_uint_eq(size % 8, 0);
    ck_assert_uint_eq((unsigned char)header[0], size - 8);
    assert_contains(header + 8, "{\"__metadata__\":{\"k\":\"v\"},"
                                "\"z\":{\"dtype\":\"F32\",\"shape\":[2,3],\"data_offsets\":[0,24]},"
                                "\"a\":{\"dtype\":\"I64\",\"shape\":[],\"data_offsets\":[24,32]}}");
}

TEST(other_writers_files_are_read) {
    TensorFile file;
    Error error = {0};
    const char *path = file_of("{'b':{'dtype':'BF16','shape':[3],'data_offsets':[8,14]},"
                               "'empty':{'dtype':'F32','shape':[0,5],'data_offsets':[8,8]},"
                               "'scalar':{'dtype':'I64','shape':[],'data_offsets':[0,8]},"
                               "'__metadata__':{'index':'x'}} ",
                               14);
    ck_assert_msg(tensor_file_open(&file, path, &error), "%s", error.message);
    ck_assert_int_eq(file.count, 3);
    ck_assert_str_eq(file.tensors[0].name, "scalar");
    ck_assert_uint_eq(tensor_file_find(&file, "b")->offset, 8);
    ck_assert_ptr_null(tensor_file_find(&file, "__metadata__"));
    ck_assert_ptr_null(tensor_file_find(&file, "c"));
    ck_assert_str_eq(tensor_file_metadata(&file, "index"), "x");
    tensor_file_close(&file);
}

static const char *const malformed[][2] = {
    {"[]", "not a safetensors file"},
    {"{'a':", "damaged at byte"},
    {"{}", "8 stray bytes"},
    {"{'a':1,'a':1}", "duplicate"},
    {"{'a':{'dtype':'F32','shape':[3],'data_offsets':[0,8]}}", "malformed"},
    {"{'a':{'dtype':'F32','shape':[-1,-2],'data_offsets':[0,8]}}", "malformed"},
    {"{'a':{'dtype':'F32','shape':[2.0],'data_offsets':[0,8]}}", "malformed"},
    {"{'a':{'dtype':'STR','shape':[2],'data_offsets':[0,8]}}", "malformed"},
    {"{'a':{'dtype':'F32','shape':[4611686018427387906],'data_offsets':[0,8]}}", "malformed"},
    {"{'a':{'dtype':'F32','shape':[3],'data_offsets':[0,12]}}", "cut short"},
    {"{'a':{'dtype':'F32','shape':[1],'data_offsets':[4,8]}}", "follows a gap"},
    {("{'a':{'dtype':'F32','shape':[2],'data_offsets':[0,8]},"
      "'b':{'dtype':'F32','shape':[1],'data_offsets':[4,8]}}"),
     "overlaps"},
};

REPEATED_TEST(a_malformed_file_is_refused, COUNT_OF(malformed)) {
    TensorFile file;
    Error error = {0};
    ck_assert(!tensor_file_open(&file, file_of(malformed[_i][0], 8), &error));
    assert_contains(error.message, malformed[_i][1]);
    tensor_file_close(&file);
}
