"""DQN from pixels: Pong and Boxing in half an hour, Stable-Baselines3 beside it, and MinAtar Breakout.

Seeds above 100, and Boxing, played no part in choosing the defaults. `pong`, `boxing` and `threads` run against the
clock, and so need a quiet machine with two cores; the rest are in CPU time on one. `--avx2` runs without bfloat16.
"""

import tempfile
import time

import gymnasium
import pandas as pd
import timing
import torch

import caudate as cd

PONG, FRESH, HALF_AN_HOUR = "ALE/Pong-v5", 100, 1800
HUMAN = {"Pong": 14.6, "Boxing": 12.1}  # As tabulated in DeepMind's DQN Zoo.
# RL Baselines3 Zoo's settings for Atari. Its exploration falls over the first million of ten million steps.
ZOO_STEPS = 10_000_000
ZOO = {"buffer_size": 100_000, "learning_rate": 1e-4, "batch_size": 32, "learning_starts": 100_000, "train_freq": 4}
ZOO |= {"target_update_interval": 1000, "gradient_steps": 1, "exploration_fraction": 0.1, "exploration_final_eps": 0.01}


def own_loop(agent, name, episodes):
    """The mean return in Gymnasium's own environment, whose raw screens go to `act`."""
    env, total = gymnasium.make(f"ale_py:{name}"), 0.0
    for episode in range(episodes):
        (screen, _), finished = env.reset(seed=2**31 + episode), False
        agent.reset()
        while not finished:
            screen, reward, ended, cut, _ = env.step(agent.act(screen))
            total, finished = total + reward, ended or cut
    return total / episodes


def by_the_clock(game, seeds, *options, seconds=HALF_AN_HOUR):
    """The whole command with its checkpoints and report. Each agent is kept, as GAME-SEED.safetensors."""
    for seed in seeds:
        with tempfile.TemporaryDirectory() as folder:
            line = ["train", "dqn", f"gym:ALE/{game}-v5", "--seconds", seconds, "--seed", seed, *options]
            used = timing.command(*line, "--out", folder)
            curve, returns = pd.read_csv(f"{folder}/curve.csv"), pd.read_csv(f"{folder}/returns.csv")["return"]
            cd.load_agent(folder).save(f"{game}-{seed}.safetensors", overwrite=True)
        timing.report(" ".join(map(str, line)), {f"{curve['steps'].max():,} steps": used}, ratios=False)
        print("  evaluations:", *curve["mean_return"].round(1))
        score = f"{returns.mean():.1f} ± {returns.sem():.1f} (SE) over {len(returns)} fresh episodes"
        print(f"  {score}; a human scores {HUMAN[game]}", flush=True)
        raw = own_loop(cd.load_agent(f"{game}-{seed}.safetensors"), f"ALE/{game}-v5", 10)
        print(f"  {raw:.1f} over 10 more, given the raw screens of Gymnasium's own environment", flush=True)


def threads():
    """Steps in two minutes with PyTorch on both cores, and on one beside the emulators, as by default."""
    for workers in ("2", "1"):
        by_the_clock("Pong", [0], "--workers", workers, seconds=120)


def peer(seed, **changes):
    """Stable-Baselines3 on the same sticky game, in RL Zoo's wrappers. They skip the frames themselves."""
    import ale_py
    from stable_baselines3 import DQN
    from stable_baselines3.common.env_util import make_atari_env
    from stable_baselines3.common.vec_env import VecFrameStack

    gymnasium.register_envs(ale_py)
    env = VecFrameStack(make_atari_env(PONG, seed=seed, env_kwargs={"frameskip": 1}), 4)
    return DQN("CnnPolicy", env, seed=seed, device="cpu", **ZOO | changes)


def our_rate(steps=6400):
    """Steps a CPU second once learning has begun, by which time exploration has fallen. One brief evaluation counts."""
    marks = []
    options = {"steps": 2 * steps, "check_every": steps, "check_episodes": 1, "task_settings": {"time_limit": 300}}
    cd.train(
        "dqn",
        f"gym:{PONG}",
        params={"warm_up": steps - 800},
        device="cpu",
        watch=lambda _: marks.append(time.process_time()),
        **options,
    )
    return steps / (marks[2] - marks[1])


def peers_rate(steps=800):
    """Likewise. It is still exploring, which spares it most of the passes that choose an action."""
    model, marks = peer(FRESH, learning_starts=100), {}

    def mark(*_):
        marks[model.num_timesteps] = time.process_time()
        return model.num_timesteps < 200 + steps

    model.learn(ZOO_STEPS, callback=mark)
    return steps / (marks[200 + steps] - marks[200])


def speed():
    torch.set_num_threads(1)
    for _ in range(2):
        ours, theirs = our_rate(), peers_rate()
        print(
            f"Steps a CPU second: caudate {ours:.0f}, Stable-Baselines3 {theirs:.0f}, {ours / theirs:.1f}x", flush=True
        )


def passing_zero():
    """Stable-Baselines3's return after the CPU time in which caudate's greedy policy passes 0."""
    from stable_baselines3.common.evaluation import evaluate_policy

    class PassedError(Exception):
        pass

    def watch(evaluation):
        print(evaluation, flush=True)
        if evaluation.mean_return > 0:
            raise PassedError

    torch.set_num_threads(1)
    began = time.process_time()
    try:
        cd.train("dqn", f"gym:{PONG}", steps=800_000, seed=FRESH, device="cpu", watch=watch)
    except PassedError:
        seconds = time.process_time() - began
    else:
        raise SystemExit("caudate never passed 0")
    model, began = peer(FRESH), time.process_time()
    model.learn(ZOO_STEPS, callback=lambda *_: time.process_time() - began < seconds)
    theirs = evaluate_policy(model, model.get_env(), 10, return_episode_rewards=True)[0]
    print(
        f"caudate passes 0 in {seconds:.0f} CPU s. The peer is then at step {model.num_timesteps:,}, and scores",
        *theirs,
    )


def minatar():
    torch.set_num_threads(1)
    for changes in ({}, {"params": {"priority": 0}}, {"network": "convolutional"}):
        began = time.process_time()
        training = cd.train("dqn", "gym:MinAtar/Breakout-v1", steps=500_000, seed=FRESH, device="cpu", **changes)
        seconds = time.process_time() - began
        print(
            f"{changes or 'Defaults'}, {seconds:.0f} CPU s. {cd.run_agent(training, episodes=200).sentence()}",
            flush=True,
        )


if __name__ == "__main__":
    workloads = {"speed": speed, "minatar": minatar, "passing-zero": passing_zero}
    workloads["pong"] = lambda: by_the_clock("Pong", [FRESH + 1, FRESH + 2])
    workloads["boxing"] = lambda: by_the_clock("Boxing", [FRESH])
    timing.main(workloads | {"threads": threads}, __doc__)
