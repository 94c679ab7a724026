from case import covered_by

covered_by("tests/interp/test_control.c", "lod_rank_table", "max_sequence_len", "split_lod_tensor", "merge_lod_tensor")
covered_by("tests/interp/test_control.c", "lod_tensor_to_array", "array_to_lod_tensor")
covered_by("tests/interp/test_control.c", "reorder_lod_tensor_by_rank", "reorder_lod_tensor_by_rank_grad")
covered_by("tests/interp/test_control.c", "shrink_rnn_memory")
