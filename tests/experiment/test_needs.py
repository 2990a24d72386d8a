"""What a learner needs is declared or read from its code, and never guessed from a name."""

import textwrap

import numba
import numpy as np
import pandas as pd
import pytest

import caudate as cd
from caudate.core.compile.interpreter import interpreting
from caudate.core.compile.spec import ClassSpec
from caudate.experiment.needs import draws_random_numbers, looks_ahead
from caudate.learners.catalogue import LEARNERS
from caudate.learners.composition import assemble

pytestmark = pytest.mark.interpreted

SOURCE = """
def peek(step): return step.next_action
def same(step): return step
def both(first, second): return first, second
def apply(function, *arguments): return function(*arguments)
@numba.njit
def compiled(step): return step.next_action
def own(learner): return learner.next_action
def noise(learner): return learner.normal()

class Mine(cd.Learner):
    q = cd.Memory("state", "action")
    next_action = cd.Memory()
    stream = cd.Memory()
    def choose(self, state, action): return self.q[state, action]
    def peek(self, step): return step.next_action
    def update(self, t, delta): self.q[t.state, t.action] += 0.3 * delta
    def error(self, t):
{}
"""
TRIALS = pd.DataFrame({"subject": 1, "choice": [0, 1, 1, 0], "reward": [1.0, 0, 1, 0]})


def with_error(body):
    cell = {"__name__": "__main__", "cd": cd, "numba": numba}
    exec(SOURCE.format(textwrap.indent(body, 8 * " ")), cell)
    return cell["Mine"]


def spec_of(learner):
    return ClassSpec(assemble(learner), 2, {})


@pytest.mark.parametrize(
    "body",
    [
        "return t.next_action",
        "step = t\nreturn step.next_action",
        "return peek(t)",
        "return peek(step=t)",
        "return self.peek(t)",
        "method = self.peek\nreturn method(t)",
        "return same(t).next_action",
        "me, step = both(self, t)\nreturn step.next_action",
        "return apply(peek, t)",
        "inner = lambda: t.next_action\nreturn inner()",
        "for step in (t, t):\n    found = step.next_action\nreturn found",
        "return t[4]",
        "return compiled(t)",
        "print(f'{t.reward:.1f}', *[], **{})\nfirst, *rest = 1, 2\nreturn self.peek(t)",
    ],
)
def test_a_read_of_the_next_action_is_found(body):
    assert looks_ahead(spec_of(with_error(body)))


@pytest.mark.parametrize(
    "body",
    [
        "return self.next_action + self.stream",
        "me = self\nreturn me.next_action",
        "return own(self)",
        "me, step = both(self, t)\nreturn me.next_action + step.reward",
        "inner = lambda: self.next_action\nreturn inner()",
        "return t.reward - cd.rules.feature(t.state, 0)",
        "first, *rest = 1, 2\nreturn 2 * same(t).reward",
        "print(t)\nreturn t[2] + cd.rules.best_next(self.q, t)",
    ],
)
def test_a_name_is_not_a_need(body):
    spec = spec_of(with_error(body))
    assert not looks_ahead(spec)
    assert not draws_random_numbers(spec)


@pytest.mark.parametrize("body", ["return self.uniform()", "return noise(self)", "draw = self.below\nreturn draw(2)"])
def test_a_draw_is_found(body):
    assert draws_random_numbers(spec_of(with_error(body)))


def test_only_the_built_in_learners_whose_equations_have_the_next_action_look_ahead():
    found = {name for name in LEARNERS if looks_ahead(spec_of(name))}
    with_sarsas_error = {"sarsa", "sarsa-lambda", "monte-carlo-control"}
    with_sarsas_error |= {"n-step-sarsa", "differential-sarsa", "off-policy-monte-carlo-control"}
    assert found == with_sarsas_error | {"two-step", "two-step-daw"}


def test_a_class_can_declare_its_needs():
    plain = with_error("return t.reward - self.q[t.state, t.action]")
    declared = type("Declared", (plain,), {"chooses_before_learning": True, "draws_random_numbers": True})
    assert looks_ahead(spec_of(declared))
    assert draws_random_numbers(spec_of(declared))
    assert spec_of(declared) != spec_of(plain), "they must not share a kernel"


def test_a_learner_that_draws_in_its_policy_is_not_fitted():
    class Noisy(with_error("return t.reward - self.q[t.state, t.action]")):
        choice = "own"

        def policy(self, state, offered, probabilities):
            probabilities[0] = 0.9 if self.q[state, 0] + self.normal() > self.q[state, 1] else 0.1
            probabilities[1] = 1 - probabilities[0]

    with pytest.raises(cd.InputError, match="draws random numbers"):
        cd.fit(Noisy, TRIALS, method="ml")


def named(memory, parameter="rate"):
    cell = {"__name__": "__main__", "cd": cd}
    source = f"""
        class Mine(cd.Learner):
            q = cd.Memory("state", "action")
            {memory} = cd.Memory()
            {parameter} = cd.Parameter(0.3, 0, 1)
            def choose(self, state, action): return self.q[state, action]
            def error(self, t): return t.reward - self.q[t.state, t.action] + 0.1 * self.{memory}
            def update(self, t, delta):
                self.q[t.state, t.action] += self.{parameter} * delta
                self.{memory} = self.normal()
    """
    exec(textwrap.dedent(source), cell)
    return cell["Mine"]


@pytest.mark.parametrize(
    "name",
    ["next_action", "next_state", "stream", "returns", "representation", "continuing", "practice", "predict", "suit",
     "respond", "chooses_before_learning"],
)  # fmt: skip
def test_the_name_of_a_memory_or_parameter_changes_nothing(name):
    def outputs(learner, parameter):
        steps = cd.simulate(learner, "bandit", {parameter: 0.5}, steps=40, record=True, exact=False).steps
        conditioned = cd.condition(learner, "3A+ | 2AB+", {parameter: 0.5})
        return steps, conditioned.trials, str(conditioned)

    with interpreting():
        steps, trials, summary = outputs(named("trace"), "rate")
        for found in (outputs(named(name), "rate"), outputs(named("trace", name), name)):
            pd.testing.assert_frame_equal(found[0], steps)
            pd.testing.assert_frame_equal(found[1], trials)
            assert found[2] == summary


def test_a_task_may_use_the_names_that_other_tasks_have():
    class Mine(cd.Task):
        n_actions, host, connect, terminal, available, outcomes = 2, 1, 2, 3, 4, 5
        stream = cd.Memory()

        def step(self, state, action):
            self.stream = self.uniform()
            return 0, 1.0, True

    with interpreting():
        runs = cd.simulate("delta", Mine(), {"alpha": 1, "beta": 0}, episodes=30)
        np.testing.assert_array_equal(runs.q, [[[1, 1]]])
        assert runs.act(0) == 0
