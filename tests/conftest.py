"""Settings for the whole suite."""

import os

# Between calls, OpenBLAS's threads spin on the core that another test worker needs. The variable is
# read when NumPy is first imported. OMP_NUM_THREADS would also take away demarcate's own threads.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
