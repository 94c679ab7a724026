from case import covered_by

covered_by("tests/grad/programs/routing.ptxt", "select_input", "select_output")
