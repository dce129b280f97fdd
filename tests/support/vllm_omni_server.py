"""vllm-omni's own duplex server, with a script where the model would run on a GPU.

    python tests/support/vllm_omni_server.py FOLDER PORT

FOLDER holds its wheel. Its WebSocket handler, parsers, session engine and model plug-ins run as
released. vLLM and the rest are empty stand-ins, so this needs a process of its own.

`/MODEL/v1/realtime` is each model's endpoint. `PUT /script` takes what the model does at each unit
of input, by number, and `GET /seen` gives what has been sent and received since then.
"""

import asyncio
import io
import json
import logging
import re
import sys
from base64 import b64decode, b64encode
from dataclasses import replace
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType, SimpleNamespace

import numpy as np
import uvicorn
from fastapi import FastAPI, WebSocket

RATE, LISTEN = 24_000, 7
_ABSENT = ("vllm", "vllm_omni", "torch", "transformers", "prettytable")
_REAL = re.compile(
    r"vllm_omni\.(protocol|engine\.(duplex|duplex_omni_engine|messages)|entrypoints\.duplex(_omni)?"
    r"|model_executor\..*\.duplex|model_executor\.common\.\w+|outputs\.duplex|utils\.audio_resample"
    r"|metrics\.(stats|utils|definitions)|config\.stage_config)(\..*)?"
)


class StandIns(MetaPathFinder, Loader):
    """Imports what needs vLLM or a GPU as a module in which every name is an empty class."""

    def __init__(self, folder):
        self.folder = folder

    def find_spec(self, name, path, target=None):
        is_real = _REAL.fullmatch(name) and not name.endswith(".stage0")
        if is_real or name.partition(".")[0] not in _ABSENT:
            return None
        spec = ModuleSpec(name, self, is_package=True)
        spec.submodule_search_locations = [str(self.folder.joinpath(*name.split(".")))]
        return spec

    def exec_module(self, module: ModuleType):
        def make(name):
            path = Path(module.__path__[0], name)
            if name.startswith("__") or path.is_dir() or path.with_suffix(".py").exists():
                raise AttributeError(name)
            setattr(module, name, type(name, (), {}))
            return getattr(module, name)

        module.__getattr__ = make


class Output(SimpleNamespace):
    """What a stage gives. It stands in for `OmniRequestOutput`."""

    def __init__(self, **fields):
        usual = {"outputs": [], "multimodal_output": {}, "finished": False, "metrics": {}}
        super().__init__(**usual | {"_custom_output": {}, "custom_output": {}} | fields)

    @classmethod
    def from_stage_output(cls, output, **fields):
        return cls(**vars(output) | fields)


class MediaConnector:
    """Stands in for vLLM's, which reads the reference recording."""

    def __init__(self, **allowed):
        pass

    async def fetch_audio_async(self, url):
        from scipy.io import wavfile

        head, _, data = url.partition(",")
        assert head == "data:audio/wav;base64"
        rate, samples = wavfile.read(io.BytesIO(b64decode(data, validate=True)))
        return samples / 32768, rate


class Loudness:
    """Stands in for Silero: any sound is speech."""

    frame_samples = 512

    def new_state(self):
        return None

    def infer(self, frame, state):
        return float(np.abs(frame).max() > 0.05), state


class Stages:
    """The GPU's side of the session engine."""

    def __init__(self, name, state):
        self.name, self.state = name, state
        self.stage_count = 2 if name == "personaplex" else 3
        self.spoken = {}

    def sampling_defaults(self):
        return (None,) * self.stage_count

    def ensure_request(self, context):
        pass

    async def cleanup(self, request_ids, *, abort=False):
        pass

    async def abort_requests(self, request_ids):
        pass

    async def submit(self, submission):
        contracts = import_module("vllm_omni.engine.duplex.contracts")
        context, units = submission.context, self.state.seen["units"]
        given = submission.prompt["model_intermediate_buffer"]["duplex"]
        payload, config = given["payload"], given["runtime_config"]
        samples = np.frombuffer(b64decode(payload["audio"]), "<f4")
        step = self.state.script.get(str(len(units)), self.state.script.get("else", {}))
        units.append(
            {
                "samples": len(samples),
                "rate": payload["sample_rate_hz"],
                "peak": float(np.abs(samples).max()),
                "frames": payload.get("video_frames", []),
            }
        )
        self.state.seen["config"] = config
        if step.get("crash"):
            raise RuntimeError("CUDA out of memory")
        if not step.get("hang"):
            asyncio.get_running_loop().call_soon(self.answer, context, step)
        return contracts.DuplexStageSubmissionResult(context.request_id, context.stage_id, 0)

    def answer(self, context, step):
        contracts = import_module("vllm_omni.engine.duplex.contracts")
        request, last = context.request_id, self.stage_count - 1
        if not (runner := self.manager.runner_for_request_id(request)):
            return
        if step or self.name == "personaplex":
            # Stages give all of a request's sound and text so far.
            sound, text = self.spoken.get(request, (np.zeros(0, np.float32), ""))
            times = np.arange(round(step.get("seconds", 0.08) * RATE)) / RATE
            more = 0.25 * ("say" in step) * np.cos(2 * np.pi * 220 * times)
            sound, text = self.spoken[request] = np.append(sound, more), text + step.get("say", "")
            fields = {"audio": sound, "sr": RATE, "text": text, "turn_end": step.get("end", False)}
            stage, output = last, Output(request_id=request, multimodal_output=fields)
        else:
            fields = {"meta": {"listen_token_id": LISTEN}}
            tokens = [SimpleNamespace(token_ids=[LISTEN], stop_reason=LISTEN, text="")]
            stage, output = 0, Output(request_id=request, multimodal_output=fields, outputs=tokens)
        identity = contracts.DuplexRequestIdentity(context.session_id, context.fence)
        about = contracts.DuplexOutputContext(identity, last, segment_finished=stage == 0)
        runner.on_stage_output(stage, output, None, request_id=request, context=about)


def encode_audio(samples, rate, form, speed):
    assert form == "pcm"
    if samples is None or not len(samples):
        return None
    return b64encode((np.asarray(samples) * 32767).astype("<i2").tobytes()).decode()


def handler_for(name, plugin, state):
    """Join its handler to its session manager, in place of the threads and queues between them."""
    from vllm_omni.config.stage_config import DuplexSessionRuntimeConfig
    from vllm_omni.engine.duplex.session.manager import DuplexSessionManager
    from vllm_omni.engine.duplex_omni_engine import DuplexOmniEngine
    from vllm_omni.entrypoints.duplex.serving import OmniDuplexSessionHandler
    from vllm_omni.entrypoints.duplex_omni import DuplexOmni

    loop, results = asyncio.get_running_loop(), {}
    omni, engine, stages = DuplexOmni(), object.__new__(DuplexOmniEngine), Stages(name, state)

    async def put_result(result):
        results[result.control_id].set_result(result)

    async def control(message):
        results[message.control_id] = loop.create_future()
        manager.dispatch(message)
        return await results[message.control_id]

    def execute(key, message, **limits):
        return asyncio.run_coroutine_threadsafe(control(message), loop).result()

    def submit(message, timeout):
        if not state.script.get("deaf"):
            loop.call_soon_threadsafe(manager.dispatch, message)

    engine.duplex_session_config = DuplexSessionRuntimeConfig(max_sessions=1)
    engine.rpc_client, engine.is_alive = SimpleNamespace(execute=execute), lambda: True
    engine.request_queue = SimpleNamespace(sync_q=SimpleNamespace(put=submit))
    omni.engine, omni.model, omni._final_output_handler = engine, f"served/{name}", lambda: None
    manager = stages.manager = DuplexSessionManager(
        plugin=plugin,
        stage_port=stages,
        output_sink=SimpleNamespace(put_nowait=omni._route_engine_message),
        result_sink=SimpleNamespace(put=put_result),
        runtime_config=engine.duplex_session_config,
        model_config=SimpleNamespace(model=omni.model),
    )
    manager.vad_backend_provider.get = Loudness
    return OmniDuplexSessionHandler(duplex_omni=omni)


def plugin_for(name):
    models = "vllm_omni.model_executor.models"
    if name == "personaplex":
        stage = import_module(f"{models}.personaplex.duplex.stage0")
        stage.personaplex_prefill_slots = lambda *_: 1
        module = import_module(f"{models}.personaplex.duplex.plugin")
        return module.PersonaPlexDuplexPlugin(encode_audio)
    plugin = import_module(f"{models}.minicpmo_4_5.duplex.plugin").MiniCPMO45DuplexPlugin
    plugin = plugin(encode_audio)
    if name == "turn-based":  # as Qwen3-Omni is
        able = replace(plugin.capabilities(max_sessions=1), supports_model_native_turn_policy=False)
        plugin.capabilities = lambda max_sessions: able
    return plugin


class Tap:
    """A WebSocket that keeps what passes through it, without the media."""

    def __init__(self, socket, seen):
        self.socket, self.seen = socket, seen

    def __getattr__(self, name):
        return getattr(self.socket, name)

    async def receive_text(self):
        text = await self.socket.receive_text()
        self.seen["received"].append(json.loads(text) | {"audio": None, "video_frames": None})
        return text

    async def send_json(self, event):
        self.seen["sent"].append(event | {"delta": None})
        await self.socket.send_json(event)


def main(folder, port):
    sys.path[:1] = [folder]  # in place of this file's folder, whose names would hide others
    sys.meta_path.insert(0, StandIns(Path(folder)))
    import_module("vllm.logger").init_logger = logging.getLogger
    import_module("vllm.multimodal.media").MediaConnector = MediaConnector
    import_module("vllm_omni.outputs").OmniRequestOutput = Output
    import_module("vllm_omni.entrypoints.async_omni").AsyncOmni = type(
        "AsyncOmni", (), {"__init__": lambda self, model: None}
    )
    app, handlers, state = FastAPI(), {}, SimpleNamespace()

    @app.put("/script")
    async def set_script(script: dict):
        state.script, state.seen = script, {"units": [], "received": [], "sent": []}
        handlers.clear()

    @app.get("/seen")
    async def get_seen():
        return state.seen

    @app.websocket("/{name}/v1/realtime")
    async def realtime(name: str, socket: WebSocket):
        assert socket.query_params["duplex"] == "1"
        if name not in handlers:
            handlers[name] = handler_for(name, plugin_for(name), state)
        await handlers[name].handle_realtime_session(Tap(socket, state.seen))

    uvicorn.run(app, host="127.0.0.1", port=int(port), log_level="warning")


if __name__ == "__main__":
    main(*sys.argv[1:])
