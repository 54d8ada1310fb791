"""building a drive's graph from its labels, against the plain EmbodiedLGR baseline"""

import json
import os
import tempfile
from pathlib import Path

from benchmarks.baseline import PlainGraph
from benchmarks.timing import medians, seconds, verdict
from waylog import Memory
from waylog.models.embedding import MINILM, ONNX_FILE, MiniLM
from waylog.models.hub import model_folder

DRIVE = "navqa/16/captions_Florence2-large_2_secs.json"


def main() -> None:
    path = Path(os.environ.get("WAYLOG_TEST_DATA", "../shared/data"), DRIVE)
    if not path.exists():
        print(f"  not run: set WAYLOG_TEST_DATA to the folder that holds {DRIVE}")
        return
    frames = [
        {key: frame[key] for key in ("time", "position", "dlabels")} for frame in json.loads(path.read_text())
    ]
    model, stock = MiniLM(), MiniLM()
    for each in (model, stock):
        each(["loaded before either side is timed"])
    import onnxruntime  # Once Waylog has turned its telemetry off.

    # The baseline embeds one text at a time, for which ONNX Runtime's own threading is the faster.
    stock._session = onnxruntime.InferenceSession(model_folder(MINILM) / ONNX_FILE)
    counts = {}

    def plain() -> float:
        graph = PlainGraph(stock)
        taken = seconds(lambda: [graph.add_frame(f["time"], *f["position"], f["dlabels"]) for f in frames])
        counts["baseline"] = len(graph.nodes)
        return taken

    def waylog() -> float:
        """All of `ingest` into a new home: the file, the synced log, both processors and their stores."""
        with tempfile.TemporaryDirectory() as home, Memory(home, kafka="") as memory:
            memory._handle.components.embed = model
            recording = Path(home, "labels.json")
            recording.write_text(json.dumps(frames))
            taken = seconds(lambda: memory.ingest(recording))
            counts["waylog"] = memory.status().objects
        return taken

    theirs, ours = medians(plain, waylog, rounds=3)
    print(f"  baseline: {theirs:.2f} s for {counts['baseline']} objects")
    print(f"  Waylog: {ours:.2f} s for {counts['waylog']} objects")
    verdict("times faster", theirs / ours, at_least=4)
