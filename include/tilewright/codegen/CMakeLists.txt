tilewright_pass_groups()
