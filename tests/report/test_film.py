import os

import caudate as cd


def test_filming_an_agent_on_a_machine_with_no_screen_prints_nothing(capfd, monkeypatch, tmp_path):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "XDG_RUNTIME_DIR", "SDL_VIDEODRIVER"):
        monkeypatch.delenv(name, raising=False)
    folder = cd.train("dqn", "gym:CartPole-v1", steps=1, check_episodes=1).save(tmp_path)
    assert "data:image/gif" in (folder / "report.html").read_text(encoding="utf-8")
    assert capfd.readouterr().err == ""
    assert "SDL_VIDEODRIVER" not in os.environ
