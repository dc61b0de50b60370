"""Our own lines that call each public library. The names in capitals are set for each size."""

OCEAN = """
from benchmarks.{} import get_callable
work = get_callable("numpy", SIZE)
for _ in _probe.steps(range(STEPS)):
    out = work()
    out = _probe.read(out if isinstance(out, tuple) else [out])
_probe.finish(*out)
"""

LLAMA = """
import numpy as np, llama3
args = llama3.ModelArgs(max_seq_len=1024)
d, wide, words = args.dim, 768, args.vocab_size
shapes = {"model.embed_tokens": (words, d), "lm_head": (words, d), "model.norm": (d,)}
for i in range(args.n_layers):
    layer = {f"self_attn.{c}_proj": (d, d) for c in "qkvo"} | {"input_layernorm": (d,)}
    layer |= {"post_attention_layernorm": (d,)}
    layer |= {"mlp.up_proj": (wide, d), "mlp.gate_proj": (wide, d), "mlp.down_proj": (d, wide)}
    shapes |= {f"model.layers.{i}.{k}": v for k, v in layer.items()}
np.savez("weights.npz", **{k + ".weight": np.array(v) for k, v in _probe.random_weights(shapes)})
model = llama3.Llama("weights.npz", args)
prompt = np.array([list(range(100, 100 + SIZE))])
_probe.finish([[t.tolist() for t in model.generate(prompt, SIZE + NEW)] for _ in _probe.steps(range(2))])
"""

CONVNET = """
import numpy as np
from simple_convnet import SimpleConvNet
from common.trainer import Trainer
x, t = map(_probe.as_input, _probe.images(2000))
net = SimpleConvNet()
trainer = Trainer(net, x, t, x, t, mini_batch_size=SIZE, optimizer="Adam", optimizer_param={"lr": 0.001},
    evaluate_sample_num_per_epoch=100)
trainer.iter_per_epoch = 600
for _ in _probe.steps(range(STEPS)):
    trainer.train_step()
_probe.finish(trainer.train_loss_list, *net.params.values())
"""

NOISE = """
from perlin_numpy import generate_fractal_noise_2d
for _ in _probe.steps(range(STEPS)):
    out = _probe.read([generate_fractal_noise_2d((SIZE, SIZE), (8, 8), 5)])
_probe.finish(*out)
"""

SPEECH = """
import numpy as np, scipy.io.wavfile, python_speech_features as speech
rate, sound = scipy.io.wavfile.read(_probe.REPOS + "/python_speech_features/english.wav")
sound = np.tile(sound, SIZE)
for _ in _probe.steps(range(STEPS)):
    cepstra = speech.mfcc(sound, rate)
    out = _probe.read([cepstra, speech.delta(cepstra, 2), speech.logfbank(sound, rate)])
_probe.finish(*out)
"""

BOOTSTRAP = """
import numpy as np
from bootstrapped import bootstrap, stats_functions
sample = np.random.normal(100, 10, SIZE)
out = [bootstrap.bootstrap(sample, f, num_iterations=DRAWS, return_distribution=True)
    for _ in _probe.steps(range(3)) for f in (stats_functions.mean, stats_functions.std)]
_probe.finish(*out)
"""

GPT = """
import numpy as np, gpt2
d = 768  # The shapes are those of DistilGPT2.
shapes = {"wte.weight": (50257, d), "wpe.weight": (1024, d), "ln_f.weight": (d,), "ln_f.bias": (d,)}
layers = {"ln_1": (d,), "ln_2": (d,), "attn.c_attn": (d, 3 * d), "attn.c_proj": (d, d),
    "mlp.c_fc": (d, 4 * d), "mlp.c_proj": (4 * d, d)}
for i in range(6):
    for k, shape in layers.items(): shapes |= {f"h.{i}.{k}.weight": shape, f"h.{i}.{k}.bias": shape[-1:]}
flat = {k: np.array(v) for k, v in _probe.random_weights(shapes)}
def pair(name, first="w"): return {first: flat[name + ".weight"], "b": flat[name + ".bias"]}
def block(h): return {"ln_1": pair(h + "ln_1", "g"), "ln_2": pair(h + "ln_2", "g"),
    "attn": {k: pair(h + "attn." + k) for k in ("c_attn", "c_proj")},
    "mlp": {k: pair(h + "mlp." + k) for k in ("c_fc", "c_proj")}}
params = {"wte": flat["wte.weight"], "wpe": flat["wpe.weight"], "ln_f": pair("ln_f", "g"),
    "blocks": [block(f"h.{i}.") for i in range(6)]}
prompt = ([464, 2068, 7586, 21831, 18045, 625, 262, 16931, 3290, 13] * 100)[:SIZE]
_probe.finish(gpt2.generate(prompt, params, 12, STEPS))
"""

MD = """
import numpy as np, md_lj_module as lj
cells = np.indices((SIZE,) * 3).reshape(3, -1).T
r = (cells[:, None] + np.array([[0, 0, 0], [1, 1, 0], [1, 0, 1], [0, 1, 1]]) / 2).reshape(-1, 3) / SIZE - 0.5
box, dt, v = (len(r) / 0.75) ** (1 / 3), 0.005, np.random.randn(*r.shape)
for _ in _probe.steps(range(STEPS)):
    total, f = lj.force(box, 2.5, r)
    hessian = lj.hessian(box, 2.5, r, f)
    v = v + dt * f
    r = r + dt * v / box
_probe.finish(r, v, total.pot, hessian)
"""

DTW = """
import numpy as np, dtw
x, y = np.random.randn(2, SIZE, 13).cumsum(axis=1)
for _ in _probe.steps(range(STEPS)):
    out = dtw.accelerated_dtw(x, y, "euclidean")
_probe.finish(out[0], out[2], *out[3])
"""

HEAT_WAVES = """
import numpy as np, scipy.signal
text = open(_sys.path[-1] + "/marineHeatWaves.py").read()  # It was written for NumPy 1.
open("mhw.py", "w").write(text.replace("np.NaN", "np.nan").replace("== day[tt])]", "== day[tt])][0]"))
import mhw as marineHeatWaves
days = np.arange(723546, 723546 + 365 * SIZE)
for _ in _probe.steps(range(STEPS)):
    sea = 15 + 4 * np.sin(days / 58.13) + scipy.signal.lfilter([0.5], [1, -0.85], np.random.randn(len(days)))
    waves, climate = marineHeatWaves.detect(days, sea)
_probe.finish(climate["thresh"], climate["seas"], waves["intensity_max"], waves["duration"])
"""

MCMC = """
import sys, types
sys.modules["emcee.emcee_version"] = types.SimpleNamespace(__version__="3")  # Its build writes this.
import numpy as np, emcee
x = np.sort(10 * np.random.rand(SIZE))
noise = 0.1 + 0.5 * np.random.rand(SIZE)
y = (4.3 - 0.96 * x) * (1 + 0.5 * np.random.randn(SIZE)) + noise * np.random.randn(SIZE)
def log_probability(p, x, y, noise):
    line = p[0] * x + p[1]
    variance = noise**2 + line**2 * np.exp(2 * p[2])
    return -0.5 * np.sum((y - line) ** 2 / variance + np.log(variance))
sampler = emcee.EnsembleSampler(32, 3, log_probability, args=(x, y, noise))
for _ in _probe.steps(sampler.sample([-0.96, 4.3, -0.7] + 1e-3 * np.random.randn(32, 3), iterations=STEPS)):
    pass
_probe.finish(sampler.get_chain(), sampler.get_log_prob())
"""

DENOISE = """
import numpy as np, scipy.io.wavfile, noisereduce
noisereduce.spectralgate.base.tqdm = lambda items, **_: items
rate, sound = scipy.io.wavfile.read(_probe.REPOS + "/noisereduce/assets/fish.wav")
sound = np.tile(sound / 32768, SIZE)
sound = sound + 0.02 * np.random.randn(len(sound))
for _ in _probe.steps(range(STEPS)):
    out = _probe.read([noisereduce.reduce_noise(sound, rate)])
_probe.finish(*out)
"""

KRIGING = """
import numpy as np
from pykrige.ok import OrdinaryKriging
x, y = np.random.rand(2, SIZE) * 10
z, grid = np.sin(x) * np.cos(y) + 0.1 * np.random.randn(SIZE), np.linspace(0, 10, GRID)
for _ in _probe.steps(range(STEPS)):
    out = _probe.read(OrdinaryKriging(x, y, z, variogram_model="exponential").execute("grid", grid, grid))
_probe.finish(*out)
"""
