import pytest


@pytest.mark.slow
def test_workspace_has_panels_for_logged_names(wandb_service, command):
    status, output = command("workspace", "--project", "p")
    assert status == 0
    assert "/lab/p?nw=" in output
    specification = wandb_service.requests["UpsertView2"]["spec"]
    for name in ("validation/rmsd", "bench/sites", "size/flops", "reconstructions"):
        assert name in specification
