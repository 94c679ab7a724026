from case import covered_by

covered_by("tests/interp/test_control.c", "write_to_array", "read_from_array", "lod_array_length", "create_array")
covered_by("tests/interp/test_control.c", "tensor_array_to_tensor")
