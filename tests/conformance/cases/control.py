from case import covered_by

covered_by("tests/interp/test_control.c", "while", "conditional_block", "conditional_block_infer", "assert")
