from batches import run_cases
from gradviz_core.picture.names import matches_in

NET = "net = nn.Sequential(nn.Linear(2, 2), nn.Identity(), nn.Linear(2, 2))\n"
TIED = "net[2].weight = net[0].weight\n"
CALL = "net(torch.ones(1, 2))"


def test_a_tied_weights_other_path_and_a_module_that_does_nothing_are_known(tmp_path):
    results = run_cases(tmp_path, {"tied": (NET + TIED + CALL, {"detail": "modules"}), "idle": NET + CALL})
    assert [row.path for row in matches_in("2.weight", results["tied"].picture)] == ["net.0.weight"] * 2
    assert [(row.path, row.is_left_out) for row in matches_in("net.1", results["idle"].picture)] == [
        ("net.1", True)
    ]
