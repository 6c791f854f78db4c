"""A saved W&B workspace that compares runs."""

from typing import Any

from aminoaseed.metrics.definitions import MAIN_LOGGED_METRICS
from aminoaseed.sweeps.wandb_agents import REQUEST_ERROR_MESSAGE
from aminoaseed.utils.errors import InputError, wrap_errors
from aminoaseed.utils.wandb_logging import PROBE_STEP, TRAINING_STEP, WandbConfig, import_wandb

_SIZE_METRICS = ("size/flops", "size/encoder_parameters", "size/training_chains")


def create_workspace(project: str = WandbConfig.project, entity: str | None = None) -> str:
    """Save a workspace with the curves, scores and settings of all runs of a W&B project, and return its URL.

    Args:
        project: The W&B project.
        entity: The user or team. The default is that of `wandb login`.
    """
    wandb = import_wandb()
    try:
        from wandb_workspaces import workspaces
    except ModuleNotFoundError as error:
        if error.name != "wandb_workspaces":
            raise
        raise InputError("a workspace requires another package: pip install wandb-workspaces") from None

    sections = [workspaces.Section(name=name, panels=panels, is_open=True) for name, panels in _build_panels().items()]
    with wrap_errors("W&B", REQUEST_ERROR_MESSAGE, wandb.Error):
        entity = entity or wandb.Api().default_entity
        workspace = workspaces.Workspace(entity=entity, project=project, name="Compare tokenizers", sections=sections)
        return str(workspace.save().url)


def _build_panels() -> dict[str, list[Any]]:
    """Return the panels of each section."""
    from wandb_workspaces.reports import v2 as panels

    validation_names = [name for name in MAIN_LOGGED_METRICS if name.startswith("validation/")]
    score_names = [name for name in MAIN_LOGGED_METRICS if name.startswith("bench/")]
    return {
        "Training": [panels.LinePlot(title=name, x=TRAINING_STEP, y=[name]) for name in ("train/loss", "lr")],
        "Validation": [panels.LinePlot(title=name, x=TRAINING_STEP, y=[name]) for name in validation_names],
        "Benchmark": [
            *(panels.BarPlot(title=name, metrics=[name]) for name in score_names),
            panels.LinePlot(title="Probes on validation", x=PROBE_STEP, metric_regex="probe/(?!step$).*"),
            panels.WeavePanelSummaryTable(table_name="results"),
        ],
        "Scaling": [
            panels.ScatterPlot(title=f"Loss against {name}", x=name, y="validation/loss", log_x=True)
            for name in _SIZE_METRICS
        ],
        "Codes and structures": [
            panels.LinePlot(title="Fraction of residues by the rank of their code", y=["code_use"]),
            panels.MediaBrowser(media_keys=["reconstructions"]),
        ],
        "Settings": [panels.RunComparer(diff_only=True)],
    }
