"""Check, fingerprint, plan and run dependency graphs in which every edge says why it exists."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._kernel import Finding as Finding
    from ._kernel import __version__ as __version__
    from .analysis.affected import Affected as Affected
    from .analysis.affected import Reason as Reason
    from .analysis.audit import Audit as Audit
    from .analysis.audit import AuditedEdge as AuditedEdge
    from .analysis.audit import EdgeGroup as EdgeGroup
    from .analysis.audit import GateBalance as GateBalance
    from .analysis.audit import HiddenEdge as HiddenEdge
    from .analysis.audit import audit as audit
    from .analysis.changes import CriticalPath as CriticalPath
    from .analysis.changes import Diff as Diff
    from .analysis.changes import EdgeChange as EdgeChange
    from .analysis.changes import KeyChange as KeyChange
    from .analysis.changes import diff as diff
    from .analysis.ci import github_annotations as github_annotations
    from .analysis.ci import sarif as sarif
    from .analysis.history import read_at as read_at
    from .analysis.migrate import Edit as Edit
    from .analysis.migrate import Migration as Migration
    from .analysis.migrate import NewPool as NewPool
    from .analysis.migrate import migrate as migrate
    from .analysis.rules import baseline as baseline
    from .analysis.rules import check as check
    from .analysis.timings import Timings as Timings
    from .analysis.timings import read_timings as read_timings
    from .errors import ClusterError as ClusterError
    from .errors import EdgewiseError as EdgewiseError
    from .errors import FindingsError as FindingsError
    from .errors import InternalError as InternalError
    from .errors import Interrupted as Interrupted
    from .errors import InvalidGraph as InvalidGraph
    from .errors import InvalidPlan as InvalidPlan
    from .errors import InvalidSettings as InvalidSettings
    from .errors import NodeFailed as NodeFailed
    from .errors import RecordError as RecordError
    from .errors import SchedulerError as SchedulerError
    from .errors import UsageError as UsageError
    from .execution.handle import RunHandle as RunHandle
    from .figures import BaselineUpdate as BaselineUpdate
    from .figures import Component as Component
    from .figures import LocatedEdge as LocatedEdge
    from .figures import Stats as Stats
    from .flow import Flow as Flow
    from .graph import Draft as Draft
    from .graph import Graph as Graph
    from .importers.details import Evidence as Evidence
    from .importers.details import Import as Import
    from .importers.details import Imported as Imported
    from .importers.details import ImportedEdge as ImportedEdge
    from .importers.details import ImportedNode as ImportedNode
    from .importers.discovery import discover as discover
    from .importers.outline import Importer as Importer
    from .importers.outline import Outline as Outline
    from .model import Edge as Edge
    from .model import Intent as Intent
    from .model import Node as Node
    from .model import Retry as Retry
    from .model import gate as gate
    from .plan import Plan as Plan
    from .plan import PlannedNode as PlannedNode
    from .plan import Shard as Shard
    from .profile import Profile as Profile
    from .reading import load as load
    from .reading import parse as parse
    from .reading import read as read
    from .records.bundle import Bundled as Bundled
    from .records.explain import Explanation as Explanation
    from .records.explain import RunReason as RunReason
    from .records.receipts import Artifact as Artifact
    from .records.receipts import Read as Read
    from .records.receipts import Receipt as Receipt
    from .records.record import Record as Record
    from .records.record import open_run as open_run
    from .records.record import runs as runs
    from .records.replay import Replay as Replay
    from .records.replay import Replayed as Replayed
    from .records.shards import merge_shards as merge_shards
    from .records.upkeep import Cache as Cache
    from .records.upkeep import CacheUsage as CacheUsage
    from .records.upkeep import RemoteAccess as RemoteAccess
    from .records.verify import Flaw as Flaw
    from .records.verify import Verification as Verification
    from .report.document import Report as Report
    from .report.matrix import github_matrix as github_matrix
    from .report.server import View as View
    from .results import Event as Event
    from .results import NodeResult as NodeResult
    from .results import RunResult as RunResult
    from .results import State as State
    from .results import Verdict as Verdict
    from .scheduler import Cancel as Cancel
    from .scheduler import Lookup as Lookup
    from .scheduler import Scheduler as Scheduler
    from .scheduler import Start as Start
    from .scheduler import Teardown as Teardown

    # isort: split
    from . import flow_files as _flow_files
    from .cli import embedded as _embedded
    from .execution import modelled as _modelled
    from .execution import run as _running
    from .records import explain as _explaining
    from .records import replay as _replaying

    _simulate_with_calls = _modelled.simulate_with_calls
    _run_with_callback = _running.run_with_callback
    _run_with_progress = _embedded.run_with_progress
    _read_flow = _flow_files.read_flow
    _explain = _explaining.explain
    _forecast = _explaining.forecast
    _Replayer = _replaying.Replayer
else:
    # Importing the package loads nothing: each module waits until one of its names is used.
    _NAMES = {
        "_kernel": "Finding",
        "analysis.affected": "Affected Reason",
        "analysis.audit": "Audit AuditedEdge EdgeGroup GateBalance HiddenEdge audit",
        "analysis.migrate": "Edit Migration NewPool migrate",
        "analysis.timings": "Timings read_timings",
        "analysis.changes": "CriticalPath Diff EdgeChange KeyChange diff",
        "analysis.ci": "github_annotations sarif",
        "analysis.history": "read_at",
        "analysis.rules": "baseline check",
        "errors": "EdgewiseError FindingsError InternalError Interrupted InvalidGraph InvalidPlan InvalidSettings"
        " ClusterError NodeFailed RecordError SchedulerError UsageError",
        "figures": "BaselineUpdate Component LocatedEdge Stats",
        "flow": "Flow",
        "graph": "Draft Graph",
        "importers.details": "Evidence Import Imported ImportedEdge ImportedNode",
        "importers.discovery": "discover",
        "importers.outline": "Importer Outline",
        "model": "Edge Intent Node Retry gate",
        "execution.handle": "RunHandle",
        "plan": "Plan PlannedNode Shard",
        "profile": "Profile",
        "reading": "load parse read",
        "report.document": "Report",
        "report.matrix": "github_matrix",
        "records.shards": "merge_shards",
        "report.server": "View",
        "records.bundle": "Bundled",
        "records.explain": "Explanation RunReason",
        "records.receipts": "Artifact Read Receipt",
        "records.record": "Record open_run runs",
        "records.replay": "Replay Replayed",
        "records.upkeep": "Cache CacheUsage RemoteAccess",
        "records.verify": "Flaw Verification",
        "results": "Event NodeResult RunResult State Verdict",
        "scheduler": "Cancel Lookup Scheduler Start Teardown",
    }
    _HOMES = {name: module for module, names in _NAMES.items() for name in names.split()}
    __all__ = sorted(_HOMES)
    _HOMES["__version__"] = "_kernel"
    # What a convenience method, such as `Plan.run`, calls in a layer above its own. No other import runs upwards.
    _HANDOVERS = {
        "_simulate_with_calls": "execution.modelled",
        "_run_with_callback": "execution.run",
        "_run_with_progress": "cli.embedded",
        "_read_flow": "flow_files",
        "_explain": "records.explain",
        "_forecast": "records.explain",
        "_Replayer": "records.replay",
    }

    def __getattr__(name: str) -> object:
        if (home := _HOMES.get(name) or _HANDOVERS.get(name)) is None:
            raise AttributeError(f"module 'edgewise' has no attribute {name!r}")
        own_name = name if name in _HOMES else name.removeprefix("_")
        value = globals()[name] = getattr(__import__(home, globals(), None, [own_name], 1), own_name)
        return value

    def __dir__() -> list[str]:
        return sorted(_HOMES)
