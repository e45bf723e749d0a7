from cwcc.config.request import read_request
from cwcc.paper.claims.training import Claims
from cwcc.search.looks import Looks
from cwcc.search.question import in_rounds
from cwcc.search.rounds import by_name, settings_frame


def test_grokking_picks_its_strength_once_and_only_that_gets_more_seeds(tmp_path):
    def train(sweeps):
        runs = settings_frame(sweeps["grokking"])
        best = runs["schedule.strength"].eq(0.3) & runs["seed"].lt(3)
        steps = best.map({True: 700, False: 9000})
        return {
            "grokking": runs.assign(status="done", chance=0.01, ood_acc=runs["seed"] % 2, grok_step=steps)
        }

    request = read_request(["+experiment=grokking", "seed=range(8)", f"output_dir={tmp_path}"])
    question = Claims(by_name(request.sweeps), Looks((6, 8)))
    rounds = [tables["grokking"] for tables in in_rounds(question, train)]
    assert list(map(len, rounds)) == [30, 36, 40]
    assert set(rounds[-1].query("seed >= 3")["schedule.strength"]) == {0.3}
    assert [len(sweeps["grokking"].members) for sweeps in question.costs().values()] == [36, 40]
