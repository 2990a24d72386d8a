import numpy as np
import pytest
import safetensors.numpy

from caudate import InputError
from caudate.networks import files
from caudate.networks.files import load_network, save_network
from caudate.networks.perceptron import random_network


@pytest.fixture
def path(tmp_path):
    save_network(tmp_path / "net", random_network((5, 17, 2), "sigmoid"), {"made": "here"}, {"kept": np.arange(3)})
    return tmp_path / "net"


def test_a_network_comes_back_as_it_was_saved(path):
    network, notes, extras = load_network(path)
    for loaded, saved in zip(network, random_network((5, 17, 2), "sigmoid"), strict=True):
        np.testing.assert_array_equal(loaded, saved)
    assert (notes, extras["kept"].tolist()) == ({"made": "here"}, [0, 1, 2])


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: b"", "cut short"),
        (lambda data: data[:20], "cut short"),
        (lambda data: data[:-1], "cut short"),
        (lambda data: b"subject,choice\n1,2\n", "another kind"),
        (lambda data: safetensors.numpy.save({"weight": np.ones(3)}), "not a network that caudate saved"),
        (lambda data: data[:-2] + bytes([data[-2] ^ 1, data[-1]]), "checksum"),
        (lambda data: data.replace(b"layer.1", b"layer.7"), "damaged"),
    ],
)
def test_a_spoilt_file_is_refused(path, spoil, cause):
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(InputError, match=cause):
        load_network(path)


def test_a_newer_file_is_refused(path, monkeypatch):
    with monkeypatch.context() as future:
        future.setattr(files, "FORMAT_VERSION", 2)
        save_network(path, random_network((2, 2)), {})
    with pytest.raises(InputError, match="format 2, newer"):
        load_network(path)


def test_weights_that_are_not_numbers_are_refused(path):
    network = random_network((2, 2))
    network.weights[0] = np.nan
    save_network(path, network, {})
    with pytest.raises(InputError, match="not finite"):
        load_network(path)
