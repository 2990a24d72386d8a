"""Times cpm-toolbox's empirical Bayes on a table of choices. Run by fitting.py, with a Python that has cpm."""

import sys
import time
import warnings

import numpy as np
import pandas as pd
from cpm.applications.reinforcement_learning import RLRW
from cpm.hierarchical import EmpiricalBayes
from cpm.optimisation import FminBound, minimise

warnings.simplefilter("ignore")
np.random.seed(0)  # noqa: NPY002 (cpm draws from NumPy's global stream)
data = pd.read_csv(sys.argv[1])
model = RLRW(data=data[data.ppt == data.ppt[0]], dimensions=2, parameters_settings=[[0.5, 0, 1], [2, 0, 5]])
optimiser = FminBound(
    model=model, data=data.groupby("ppt"), number_of_starts=2, minimisation=minimise.LogLikelihood.bernoulli,
    prior=True, ppt_identifier="ppt", maxiter=200, approx_grad=True,
)  # fmt: skip
optimiser.optimise(display=False)  # Its compiling is left out.
wall, cpu = time.perf_counter(), time.process_time()
# One chain and a loose tolerance, where its defaults are four chains and 1e-6.
EmpiricalBayes(optimiser=optimiser, tolerance=1e-2, chain=1, iteration=20, quiet=True).optimise()
print("\n", time.perf_counter() - wall, time.process_time() - cpu)
