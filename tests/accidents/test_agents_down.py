"""Model-driven agents whose key is refused, or whose project is renamed."""

import pytest
from support.agents import Models, Team
from support.model_api import Refusal


@pytest.fixture
def team(user):
    with Models() as models, Team(user, models) as team:
        team.write("[agents.writer]", defaults='model = "openai:scripted"')
        yield team


def test_doctor_names_a_refused_key_with_the_roster_and_without(user, team):
    team.env["MODEL_KEY"] = "a-wrong-key"
    team.models.scripts = {"writer": [Refusal(401, "authentication_error", "Bad key")]}
    asked = user.problems("lead", "--roster", team.roster, env=team.env)
    assert "refuses the key in MODEL_KEY" in asked[0]["problem"]
    user.send("lead", "writer", "Write the notes")
    team.once()

    ran = user.run("lead", "doctor")

    assert ran.code == 1 and "correct MODEL_KEY" in ran.json["problems"][0]["problem"]


def test_an_answer_that_comes_after_a_move_is_reported(user, team):
    def move_and_answer(request):
        user.move("store")
        return "Written"

    team.models.scripts = {"writer": [move_and_answer]}
    old, task = user.root, user.send("lead", "writer", "Write the notes")

    assert "was moved" in team.once().refused(1)

    assert "Written" in user.ok("lead", "wait", task, "--timeout", "1s").out
    assert not old.exists()
