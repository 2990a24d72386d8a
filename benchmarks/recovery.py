"""Parameter recovery of the standard choice models, each on its own task. The figures are in docs/validation.md."""

from functools import partial

import timing

import caudate as cd

REVERSAL = ("reversal-bandit", {})
IOWA = ("iowa", {})
DESIGNS = {
    "ewa": REVERSAL,
    "fictitious": REVERSAL,
    "fictitious-two-rates": REVERSAL,
    "pearce-hall-choice": REVERSAL,
    "reward-punishment": ("win-loss-bandit", {}),
    "aversive": ("aversive", {}),
    "aversive-chosen": ("aversive", {}),
    "feature-learning": ("dimensions", {}),
    "rflr": REVERSAL,
    "hidden-state": REVERSAL,
    "hgf": REVERSAL,
    "vkf": ("reversal-bandit", {"rewards": "gaussian", "noise": 0.2, "means": [1, -1], "every": 20}),
    "vkf-binary": REVERSAL,
    "kalman-probit": ("exploration-bandit", {}),
    "pvl-delta": IOWA,
    "pvl-decay": IOWA,
    "vpp": IOWA,
    "go-no-go+loss_aversion": ("go-no-go", {}),
    "delta+choice-kernel+side-bias": REVERSAL,
    "delta+ddm+start": REVERSAL,
    "gain-loss+ddm-pedersen": REVERSAL,
    "delta+ddm-fontanesi": REVERSAL,
    "delta+race": ("reversal-bandit", {"means": [0.8, 0.4, 0.2]}),
    "delta+probit": REVERSAL,
    "delta+rating": REVERSAL,
    "delta+outcome-rating": REVERSAL,
}


def recover(model):
    task, settings = DESIGNS[model]
    print(cd.recover(model, cd.load_task(task, **settings), subjects=100, trials=200, workers=1), "\n", flush=True)


if __name__ == "__main__":
    timing.main({model: partial(recover, model) for model in DESIGNS}, __doc__)
