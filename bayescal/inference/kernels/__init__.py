"""What the compiled samplers of all jobs are made of. They take arrays, and know no pandas."""
