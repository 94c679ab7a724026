from case import covered_by

covered_by("tests/grad/test_grad.c", "select_input", "select_output")
