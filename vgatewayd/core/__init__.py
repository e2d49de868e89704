"""What every layer uses: frames, test results, errors, logging and the numba set-up."""
