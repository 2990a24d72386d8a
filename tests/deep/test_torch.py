import functools

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from toy_environments import Signal

import caudate as cd
from caudate.deep.env_factory import EnvFactory
from caudate.deep.environment import EnvRunner
from caudate.deep.network_factory import build_network
from caudate.deep.observations import ObservationEncoder, encoder_for
from caudate.networks.perceptron import layers

pytestmark = pytest.mark.slow

torch = pytest.importorskip("torch", reason="PyTorch comes with the torch extra")
from caudate.deep.convolutional import Dueling  # noqa: E402

nn = torch.nn
QUICK = {"warm_up": 20, "update_every": 1, "batch": 8, "alpha": 0.01, "hidden": 8, "envs": 4}
ON_GPU = pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU"))
ON_APPLE = pytest.param("mps", marks=pytest.mark.skipif(not torch.backends.mps.is_available(), reason="no Apple GPU"))


def dot(cue):
    image = np.zeros((6, 6, 2), bool)
    image[2, 3, cue] = True
    return image


def small(shape, outputs):
    return nn.Sequential(nn.Linear(shape[0], 8), nn.Tanh(), nn.Linear(8, outputs))


@pytest.fixture(autouse=True)
def _one_thread():
    torch.set_num_threads(1)


@pytest.mark.parametrize("size", [0.01, 100.0], ids=["short", "clipped"])
def test_the_perceptron_learns_step_for_step_as_pytorch_does(size):
    """Expected values: PyTorch's autograd, its clipping of the gradient and its Adam."""
    encoder, random = ObservationEncoder("vector", (5,), (5,)), np.random.default_rng(0)
    ours = build_network("perceptron", encoder, (150, 20), 3, 0, "cpu")
    module = nn.Sequential(nn.Linear(5, 150), nn.ReLU(), nn.Linear(150, 20), nn.ReLU(), nn.Linear(20, 3))
    for layer, matrix in zip(module[::2], layers(ours.network), strict=True):
        layer.load_state_dict({"weight": torch.tensor(matrix[:-1].T), "bias": torch.tensor(matrix[-1])})
    theirs = build_network(module, encoder, (), 3, 0, "cpu")
    for rows in (1, 70, 33, 130, 7, 64):
        inputs, errors = random.normal(size=(rows, 5)).astype(np.float32), size * random.normal(size=(rows, 3))
        np.testing.assert_allclose(*(each.outputs(inputs, learning=True) for each in (ours, theirs)), atol=2e-4)
        for each in (ours, theirs):
            each.learn(errors, 0.01)


@pytest.mark.parametrize("device", ["cpu", ON_GPU, ON_APPLE])
def test_images_get_a_convolutional_network_that_resumes_and_loads(device, tmp_path, monkeypatch):
    def stop(evaluation):
        if evaluation.steps >= 60:
            raise KeyboardInterrupt

    monkeypatch.setattr("caudate.networks.training._TRAINING_PER_WRITE", 0)
    env, file = Signal(spaces.Box(0, 1, (6, 6, 2), bool), dot), tmp_path / "agent.safetensors"
    options = {"params": QUICK, "steps": 120, "check_every": 30, "device": device}
    whole = cd.train("dqn", env, **options)
    with pytest.raises(KeyboardInterrupt):
        cd.train("dqn", env, out=file, watch=stop, **options)
    cd.train("dqn", env, out=file, **options)
    agent = cd.load_agent(file, device="cpu")
    assert "dueling" in whole.summary()
    assert [agent.act(dot(cue)) for cue in (0, 1)] == [0, 1]
    np.testing.assert_allclose(agent.outputs(dot(0)), whole.agent.outputs(dot(0)), atol=0 if device == "cpu" else 1e-2)


def test_the_loss_on_a_device_trains_as_the_compiled_one_does(monkeypatch):
    """Here the CPU's own tensors stand for a GPU's. The run has an expert, priorities, Double Q and clipped errors."""
    env, random = Signal(spaces.Box(0, 1, (6, 6, 2), bool), dot), np.random.default_rng(0)
    images = np.array([dot(cue) for cue in random.integers(2, size=20)])
    expert = {"observations": images, "actions": random.integers(2, size=20), "rewards": random.normal(size=20)}
    expert |= {"next_observations": images[::-1], "terminated": random.random(20) < 0.5}
    params = QUICK | {"priority": 0.5, "huber": 0.3, "imitation": 5, "alpha": 0.001}
    monkeypatch.setattr("caudate.deep.torch_network.fast_float", lambda device: torch.float32)
    train = functools.partial(cd.train, "dqn", env, params=params, steps=16, check_every=16, expert=expert)
    compiled = train(device="cpu")
    monkeypatch.setattr("caudate.deep.torch_network.TorchNetwork._native", lambda self, tensor: tensor)
    monkeypatch.setattr("caudate.deep.dqn.td_errors", None)
    by_tensors = train(device="cpu")
    np.testing.assert_allclose(by_tensors.agent.network.weights(), compiled.agent.network.weights(), atol=1e-5)
    for name in ("prediction_error", "absolute_error"):
        assert getattr(by_tensors.evaluations[-1], name) == pytest.approx(getattr(compiled.evaluations[-1], name), 1e-4)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.float32])
def test_a_convolution_over_patches_is_mnihs_first_one(dtype):
    """Expected values: PyTorch's own convolution of 8 x 8 with a stride of 4, given the same weights."""
    images, module = torch.randint(256, (2, 3, 42, 39)).to(dtype), Dueling((3, 42, 39), (4,), 2)
    first = module.convolutions[0]
    expected = nn.functional.conv2d(images.float(), nn.functional.pixel_shuffle(first.weight, 4), first.bias, stride=4)
    torch.testing.assert_close(first(module.arrange(images).float()), expected, atol=1e-3, rtol=1e-4)


def test_a_screens_background_is_subtracted_and_saved(tmp_path):
    def screen(cue):
        image = np.full((40, 40), 90, np.uint8)
        image[5, 7 + 20 * cue] = 200
        return image

    env, file = Signal(spaces.Box(0, 255, (40, 40), np.uint8), screen), tmp_path / "agent.safetensors"
    cd.train("dqn", env, params=QUICK | {"alpha": 1e-3}, steps=120, check_every=60, out=file)
    agent = cd.load_agent(file)
    assert [agent.act(screen(cue)) for cue in (0, 1)] == [0, 1]
    assert sum(agent.network.on_device(screen(cue).ravel()).count_nonzero() for cue in (0, 1)) == 2


@pytest.mark.parametrize("method", ["dqn", "actor-critic", "evolution"])
@pytest.mark.parametrize("instance", [False, True])
def test_any_module_can_be_trained_and_is_asked_for_again(method, instance, tmp_path):
    torch.manual_seed(0)
    env, file, module = Signal(spaces.Discrete(2), int), tmp_path / "agent.safetensors", small((2,), 2)
    before, network = module[0].weight.clone(), module if instance else small
    params = {"dqn": QUICK, "actor-critic": {"alpha": 0.03, "batch": 8}, "evolution": {}}[method]
    cd.train(method, env, network=network, params=params, steps=3000 if method == "evolution" else 300, out=file)
    assert [cd.load_agent(file, network=network).act(cue) for cue in (0, 1)] == [0, 1]
    assert torch.equal(module[0].weight, before)
    with pytest.raises(cd.InputError, match="give it again"):
        cd.load_agent(file)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"network": nn.Linear(4, 3)}, r"must give outputs of shape \(rows, 2\)"),
        ({"network": nn.Linear(3, 2)}, r"cannot take inputs of shape \(2, 4\)"),
        ({"network": "convolutional"}, "needs images"),
        ({"network": 7}, "must be a PyTorch module"),
        ({"network": small, "device": "cuda:99"}, "the device 'cuda:99' cannot be used"),
        ({"network": small, "device": "meta"}, "the device 'meta' cannot be used"),
        ({"network": small, "device": "gpu"}, "the device 'gpu' cannot be used"),
    ],
)
def test_a_network_that_does_not_fit_is_refused(options, words):
    with pytest.raises(cd.InputError, match=words):
        cd.train("dqn", "gym:CartPole-v1", **options)


class WithoutDoubles(torch.overrides.TorchFunctionMode):
    """Like an Apple GPU, it takes no float64."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if any(isinstance(each, torch.device) for each in (*args, *kwargs.values())):
            assert "float64" not in str(getattr(args[0], "dtype", ""))
        return function(*args, **kwargs)


@pytest.mark.parametrize("method", ["dqn", "actor-critic", "evolution"])
def test_training_asks_for_nothing_that_an_apple_gpu_lacks(method, monkeypatch):
    """PyTorch is told that the CPU, like mps, has no foreach kernels."""
    for check in ("_has_foreach_support", "_device_has_foreach_support"):
        monkeypatch.setattr(f"torch.nn.utils.clip_grad.{check}", lambda *_: False)
    params, module = QUICK if method == "dqn" else {}, nn.Linear(4, 2).double()
    with WithoutDoubles():
        trained = cd.train(method, "gym:CartPole-v1", network=module, params=params, steps=600, device="cpu")
    assert trained.evaluations[-1].updates > 0


def test_a_saved_perceptron_refuses_another_device(tmp_path):
    cd.train("dqn", "gym:CartPole-v1", steps=10, out=tmp_path / "agent.safetensors")
    with pytest.raises(cd.InputError, match="the perceptron runs on the CPU"):
        cd.load_agent(tmp_path / "agent.safetensors", device="cuda")


@pytest.mark.parametrize("shape", [(7, 7, 7), (8, 6, 3)])
def test_channels_come_first(shape):
    env = Signal(spaces.Box(0, 255, shape, np.uint8), None)
    image, encoder = env.observation_space.sample(), encoder_for(env)
    assert np.array_equal(encoder(image).reshape(encoder.shape), image.transpose(2, 0, 1))
    stacked = encoder_for(gymnasium.wrappers.FrameStackObservation(env, 2))
    assert np.array_equal(stacked([image, image // 2]), np.append(encoder(image), encoder(image // 2)))


def test_pong_trains_from_end_to_end(cli):
    pytest.importorskip("ale_py", reason="Atari comes with the atari extra")
    settings = [f"--set={each}" for each in ("warm_up=20", "batch=2", "memory=100", "hidden=16")]
    brief = ["--steps=40", "--check-every=40", "--check-episodes=1", "--task-set=time_limit=20"]
    trained = cli.json("train", "dqn", "gym:ALE/Pong-v5", *settings, *brief, "--out", "pong")
    assert trained["steps"] == 48  # Three of each of 16 games; the last comes after the warm-up.
    assert (trained["updates"], trained["settings"]["params"]["clip_rewards"]) == (1, True)
    assert cd.load_agent("pong").encoder.shape == (4, 84, 84)


def test_a_step_of_atari_is_four_frames():
    pytest.importorskip("ale_py", reason="Atari comes with the atari extra")
    runner = EnvRunner(EnvFactory("gym:ALE/Pong-v5", {}))
    runner.reset()
    before = runner.env.unwrapped.ale.getFrameNumber()
    runner.step(0)
    assert runner.env.unwrapped.ale.getFrameNumber() - before == 4


def test_minatar_is_found_by_name():
    pytest.importorskip("minatar", reason="MinAtar comes with the atari extra")
    assert EnvRunner(EnvFactory("gym:MinAtar/Breakout-v1", {})).encoder.shape == (4, 10, 10)
