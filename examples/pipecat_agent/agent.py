"""A Pipecat voice agent for a CPU: Silero VAD, Whisper, SmolLM2 and Piper.

sh scripts/peers/pipecat.sh
.peers/pipecat/bin/python examples/pipecat_agent/agent.py .peers/pipecat/models
"""

import argparse
import asyncio
from pathlib import Path

import ctranslate2
import uvicorn
from fastapi import FastAPI, WebSocket
from loguru import logger
from pipecat.audio.vad.silero import SileroVADAnalyzer
from pipecat.frames.frames import (
    LLMContextFrame,
    LLMFullResponseEndFrame,
    LLMFullResponseStartFrame,
    LLMTextFrame,
)
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineWorker
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.aggregators.llm_response_universal import (
    LLMContextAggregatorPair,
    LLMUserAggregatorParams,
)
from pipecat.processors.frame_processor import FrameProcessor
from pipecat.serializers.protobuf import ProtobufFrameSerializer
from pipecat.services.piper.tts import PiperTTSService
from pipecat.services.whisper.stt import WhisperSTTService
from pipecat.transports.websocket.fastapi import FastAPIWebsocketParams, FastAPIWebsocketTransport
from pipecat.workers.runner import WorkerRunner
from tokenizers import Tokenizer

SYSTEM = "You are a helpful voice assistant. Answer in plain sentences, without lists."
MAX_TOKENS = 120

app = FastAPI()


class SmolLM(FrameProcessor):
    """Streams a reply to each context. Any of Pipecat's LLM services can take its place."""

    def __init__(self, generator, tokenizer):
        super().__init__()
        self.generator, self.tokenizer = generator, tokenizer

    async def process_frame(self, frame, direction):
        await super().process_frame(frame, direction)
        if not isinstance(frame, LLMContextFrame):
            await self.push_frame(frame, direction)
            return
        turns = frame.context.get_messages()
        logger.debug(f"Replying to {len(turns)} messages")
        prompt = "".join(f"<|im_start|>{t['role']}\n{t['content']}<|im_end|>\n" for t in turns)
        steps = self.generator.generate_tokens(
            self.tokenizer.encode(f"{prompt}<|im_start|>assistant\n").tokens,
            max_length=MAX_TOKENS,
            repetition_penalty=1.1,
            end_token="<|im_end|>",
        )
        await self.push_frame(LLMFullResponseStartFrame())
        while step := await asyncio.to_thread(next, steps, None):
            await self.push_frame(LLMTextFrame(self.tokenizer.decode([step.token_id])))
        await self.push_frame(LLMFullResponseEndFrame())


@app.websocket("/ws")
async def converse(websocket: WebSocket):
    """Each connection gets a pipeline of its own, and so an empty conversation."""
    await websocket.accept()
    models = app.state.models
    transport = FastAPIWebsocketTransport(
        websocket,
        FastAPIWebsocketParams(
            audio_in_enabled=True, audio_out_enabled=True, serializer=ProtobufFrameSerializer()
        ),
    )
    user, assistant = LLMContextAggregatorPair(
        LLMContext([{"role": "system", "content": SYSTEM}]),
        user_params=LLMUserAggregatorParams(vad_analyzer=SileroVADAnalyzer()),
    )
    # The VAD has found speech already, and Whisper tiny's own check would drop short phrases.
    whisper = WhisperSTTService.Settings(model=str(models / "asr"), no_speech_prob=1.0)
    asr = WhisperSTTService(device="cpu", settings=whisper)
    tts = PiperTTSService(download_dir=models, settings=PiperTTSService.Settings(voice="voice"))
    llm = SmolLM(app.state.generator, app.state.tokenizer)
    worker = PipelineWorker(
        Pipeline([transport.input(), asr, user, llm, tts, transport.output(), assistant])
    )

    @transport.event_handler("on_client_disconnected")
    async def hang_up(transport, websocket):
        await worker.cancel()

    runner = WorkerRunner(handle_sigint=False, force_gc=True)
    await runner.add_workers(worker)
    await runner.run()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Serves the agent at ws://127.0.0.1:PORT/ws.")
    parser.add_argument("models", type=Path)
    parser.add_argument("--port", type=int, default=8765)
    options = parser.parse_args()
    app.state.models = options.models
    app.state.generator = ctranslate2.Generator(str(options.models / "llm"), intra_threads=1)
    app.state.tokenizer = Tokenizer.from_file(str(options.models / "llm" / "tokenizer.json"))
    uvicorn.run(app, host="127.0.0.1", port=options.port)
