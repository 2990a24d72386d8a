"""A race between diffusions, for any number of options."""

import math

from caudate.core.fields import Parameter
from caudate.learners.observations.protocol import Sensitivity
from caudate.learners.observations.timed import TimedChoice
from caudate.learners.observations.wald import draw_wald, log_add, wald_log_cdf, wald_log_density, wald_log_survival
from caudate.learners.protocol import Transition


class Race(TimedChoice):
    """Racing diffusions in their advantage form, for any number of options (Miletić et al. 2021).

    An option has an accumulator against each rival, and wins once all of them have reached the threshold.
    """

    threshold = Parameter(1.5, 1e-3, math.inf, "evidence at which an accumulator finishes", usual=(0, 5))
    urgency = Parameter(2.0, 0, math.inf, "every accumulator's drift, whatever the values", usual=(0, 8))
    drift = Sensitivity(2.0, "drift for each unit by which an option's value exceeds its rival's", high=10)
    sum_weight = Parameter(0.3, meaning="drift for each unit of the two values' sum", reward_power=-1, usual=(-2, 2))
    _time_powers = {"threshold": 0.5, "urgency": -0.5}

    def accumulation_rate(self, t: Transition, action: int, rival: int) -> float:
        own, other = self.choose(t.state, action), self.choose(t.state, rival)
        bias = self.choice_rule_bias(action) - self.choice_rule_bias(rival)
        return self.urgency + self.drift * (own - other) + self.sum_weight * (own + other) + bias

    def decision_terms(self, t: Transition, time: float) -> tuple[float, float]:
        log_density = self.log_finishing(t, t.action, time)
        for other in range(self.n_actions):
            if t.offered[other] and other != t.action:
                log_density += self.log_unfinished(t, other, time)
        return -log_density, 1.0

    def probability_undecided(self, t: Transition, time: float) -> float:
        total = 0.0
        for action in range(self.n_actions):
            if t.offered[action]:
                total += self.log_unfinished(t, action, time)
        return math.exp(total)

    def log_finishing(self, t: Transition, action: int, time: float) -> float:
        """The log density of the time of an option's last accumulator, by the product rule over their CDFs."""
        log_density, log_cdf, left = -math.inf, 0.0, self.count_offered(t.offered) - 1
        for rival in range(self.n_actions):
            if t.offered[rival] and rival != action:
                rate, left = self.accumulation_rate(t, action, rival), left - 1
                own_cdf = wald_log_cdf(time, self.threshold, rate) if left or log_density > -math.inf else 0.0
                log_density = log_add(log_density + own_cdf, log_cdf + wald_log_density(time, self.threshold, rate))
                log_cdf += own_cdf
        return log_density

    def log_unfinished(self, t: Transition, action: int, time: float) -> float:
        """The log-probability that one of an option's accumulators, at least, is still running: P + Q − P Q for two."""
        total = -math.inf
        for rival in range(self.n_actions):
            if t.offered[rival] and rival != action:
                running = wald_log_survival(time, self.threshold, self.accumulation_rate(t, action, rival))
                high, low = max(running, total), min(running, total)
                total = high if low == -math.inf else high + math.log1p(math.exp(low - high) - math.exp(low))
        return total

    def draw_decision(self, t: Transition) -> tuple[int, float]:
        winner, fastest = 0, math.inf
        for action in range(self.n_actions):
            last = 0.0 if t.offered[action] else math.inf
            for rival in range(self.n_actions):
                if t.offered[action] and t.offered[rival] and rival != action:
                    last = max(last, draw_wald(self._stream, self.threshold, self.accumulation_rate(t, action, rival)))
            if last < fastest:
                winner, fastest = action, last
        return winner, fastest
