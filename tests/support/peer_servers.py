"""llama.cpp's server, and the LiteLLM proxy in front of it."""

import json
from contextlib import contextmanager

from support.peers import HOST, installed, running
from support.server import free_port

PROXY_KEY = "sk-peers-test"
#: Each stops LiteLLM from fetching a table at start.
_LOCAL_TABLES = (
    "ANTHROPIC_BETA_HEADERS",
    "AUTOROUTER_PRESETS",
    "BLOG_POSTS",
    "MODEL_COST_MAP",
    "POLICY_TEMPLATES",
)


@contextmanager
def llama_cpp(name, folder):
    """Serve the converted model `name`, and give the base URL."""
    port = free_port()
    command = [
        installed("llama.cpp", "env/bin/llama-server"),
        *("--host", HOST, "--port", port, "--offline", "--no-webui"),
        *("--model", installed("llama.cpp", f"{name}.gguf")),
        *("--ctx-size", 4096, "--parallel", 1, "--threads", 1, "--no-warmup"),
    ]
    if name == "smolvlm2":
        command += ["--mmproj", installed("llama.cpp", f"mmproj-{name}.gguf")]
    with running(command, port, folder / f"{name}.log", health="/health"):
        yield f"http://{HOST}:{port}/v1"


@contextmanager
def litellm(routes, folder):
    """Serve `routes`, from a public name to a model and its URL, and give the base URL."""
    port, config = free_port(), folder / "litellm.yaml"
    models = [
        {
            "model_name": name,
            "litellm_params": {"model": f"openai/{model}", "api_base": url, "api_key": "none"},
        }
        for name, (model, url) in routes.items()
    ]
    settings = {
        "model_list": models,
        "general_settings": {"master_key": PROXY_KEY},
    }
    config.write_text(json.dumps(settings))
    command = [installed("litellm", "bin/litellm"), "--host", HOST, "--port", port]
    env = {f"LITELLM_LOCAL_{table}": "True" for table in _LOCAL_TABLES}
    # In any other mode it reads the nearest .env file, which may hold real keys.
    env |= {"LITELLM_MODE": "PRODUCTION", "HF_HUB_OFFLINE": "1"}
    log = folder / "litellm.log"
    with running([*command, "--config", config], port, log, health="/health/liveliness", env=env):
        yield f"http://{HOST}:{port}/v1"


def described(server):
    """What a recording says of the server that it came from."""
    llama = f"llama.cpp b{installed('llama.cpp', 'installed').read_text().split()[0]}"
    if server != "litellm":
        return f"{llama} with {server}"
    return f"{installed('litellm', 'installed').read_text().strip()} in front of {llama}"


def warmth_rubric(folder):
    """One criterion, so that a tiny judge has little to write."""
    path = folder / "warmth.toml"
    path.write_text(
        'name = "warmth"\nversion = 1\ninstructions = "Rate the assistant\'s replies."\n'
        '[criteria.warmth]\nquestion = "Is the assistant warm?"\n'
        'levels = ["Hostile.", "Cold.", "Polite.", "Kind.", "Very kind."]\n'
    )
    return str(path)
