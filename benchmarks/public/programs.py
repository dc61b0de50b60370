"""The public programs. This holds none of their code, only edits and a few calling lines of our own."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

from benchmarks.public import drivers

Edit = tuple[str, Any]


@dataclass
class Program:
    name: str
    repo: str  # owner/name@commit
    file: str  # the script, or with a driver the folder to import from
    # For the author's size and a larger one: (old, new), each made once. With a driver, (variable, value).
    own: list[Edit]
    large: list[Edit]
    results: str = ""  # an expression
    loop: str = ""  # how the main loop's line starts
    begin: str = ""  # or the line at which the clock starts
    stop: str = ""  # the line before which it exits; by default the end
    edits: list[Edit] = field(default_factory=list)  # for both sizes
    driver: str = ""  # our lines that call a library
    kind: str = "arrays"  # where NumPy's time goes: calls on arrays, Python's own loops, or libraries
    tolerance: float = 1e-9  # of the largest error, relative to the largest value
    grows: bool = False  # Each step has more work than the last, so only equal steps can be compared.


def to(old: str, new: object) -> Edit:
    """("N = 4", 8) is the edit from "N = 4" to "N = 8"."""
    return old, re.sub(r"[\d.]+$", str(new), old)


def simulation(
    name: str,
    repo: str,
    file: str,
    results: str,
    own: list[Edit],
    large: list[Edit],
    loop: str = "for i in range(Nt)",
    **more: Any,
) -> Program:
    more = {"stop": "plt.savefig", "edits": [("plotRealTime = True", "plotRealTime = False")]} | more
    return Program(name, f"pmocz/{repo}", file, own, large, results, loop, **more)


def driven(
    name: str, repo: str, folder: str, driver: str, own: dict[str, int], large: dict[str, int], **more: Any
) -> Program:
    return Program(name, repo, folder, [*own.items()], [*large.items()], driver=driver, **more)


def installed(
    name: str,
    repo: str,
    folder: str,
    package: str,
    driver: str,
    own: dict[str, int],
    large: dict[str, int],
    **more: Any,
) -> Program:
    """A package from PyPI, so it is linked into the folder site-packages beside the script."""
    link = f'\nimport os; os.symlink(_sys.path[-2] + "/{package}", "site-packages/{package}")'
    return driven(name, repo, folder, link + driver, own, large, **more)


def of_kind(kind: str, *programs: Program) -> list[Program]:
    return [replace(program, kind=kind) for program in programs]


SCRATCH = "eriklindernoren/ML-From-Scratch@a2806c6"
HPC, BOOK = "dionhaefner/pyhpc-benchmarks@d438ef8", "rougier/from-python-to-numpy@8a5f0d9"

PROGRAMS = [
    simulation(
        "finite_volume",
        "finitevolume-python@e55d710",
        "finitevolume.py",
        "Mass, Momx, Momy, Energy",
        [to("tEnd = 2", 0.35), to("tOut = 0.02", 1)],
        [to("N = 128", 768), to("tEnd = 2", 0.0025)],
        loop="while t < tEnd",
    ),
    simulation(
        "nbody",
        "nbody-python@980b2ab",
        "nbody.py",
        "pos, vel, KE_save, PE_save",
        [],
        [to("N         = 100", 2000), to("tEnd      = 10.0", 0.08)],
        tolerance=1e-4,
    ),
    simulation(
        "lattice_boltzmann",
        "latticeboltzmann-python@4dbe2ed",
        "latticeboltzmann.py",
        "F, ux, uy",
        [to("Nt = 4000", 150)],
        [to("Nx = 400", 1600), to("Ny = 100", 400), to("Nt = 4000", 8)],
        loop="for it in",
    ),
    simulation(
        "spectral_flow",
        "navier-stokes-spectral-python@1c7a1ab",
        "navier-stokes-spectral.py",
        "vx, vy, wz",
        [to("tEnd = 1", 0.015)],
        [to("N = 400", 1024), to("tEnd = 1", 0.003)],
    ),
    simulation(
        "dsmc",
        "dsmc-python@bf81732",
        "dsmc.py",
        "z, vx, vy, vz",
        [("Nt = Nmft * 25", "Nt = 20"), ("dt = Nmft * tau / Nt", "dt = tau / 25")],
        [to("N = 50000", 400000), ("Nt = Nmft * 25", "Nt = 3"), ("dt = Nmft * tau / Nt", "dt = tau / 25")],
        stop="fig2 =",
        edits=[to("Nsim = 3", 1)],
    ),
    Program(
        "cavity",
        "barbagroup/CFDPython@92c8220",
        "lessons/14_Step_11.ipynb",
        [to("nt = 100", 700)],
        [to("nx = 41", 601), to("ny = 41", 601), to("dt = .001", "0.000005"), to("nt = 100", 14)],
        "u, v, p",
        loop="for n in range(nt)",
        stop="fig =",
    ),
    Program(
        "fdtd",
        "flaport/fdtd@a0ff3a9",
        "examples/01-basic-example.ipynb",
        [("grid.run(50,", "for _ in _probe.steps(range(10)): grid.run(25,")],
        [
            ("(2.5e-5, 1.5e-5, 1)", "(12.5e-5, 7.5e-5, 1)"),
            ("grid.run(50,", "for _ in _probe.steps(range(12)): grid.run(1,"),
        ],
        "grid.E, grid.H",
        stop="fig, axes",
    ),
    driven(
        "ocean_mixing",
        HPC,
        ".",
        drivers.OCEAN.format("isoneutral_mixing"),
        {"SIZE": 2**16, "STEPS": 25},
        {"SIZE": 2**20, "STEPS": 3},
    ),
    Program(
        "gray_scott",
        BOOK,
        "code/gray_scott.py",
        [to("frames=2000", 80)],
        [to("n = 256", 1024), to("frames=2000", 5)],
        "U, V",
    ),
    Program(
        "boids",
        BOOK,
        "code/boid_numpy.py",
        [to("frames=1000", 30)],
        [to("n = 500", 2000), to("frames=1000", 4)],
        "flock.position, flock.velocity",
        tolerance=1e-3,
    ),
    driven(
        "perlin",
        "pvigier/perlin-numpy@5e26837",
        ".",
        drivers.NOISE,
        {"SIZE": 256, "STEPS": 20},
        {"SIZE": 1024, "STEPS": 3},
    ),
    driven(
        "speech",
        "jameslyons/python_speech_features@e280ac2",
        ".",
        drivers.SPEECH,
        {"SIZE": 1, "STEPS": 100},
        {"SIZE": 100, "STEPS": 3},
    ),
    driven(
        "bootstrap",
        "facebookarchive/bootstrapped@bd19cae",
        ".",
        drivers.BOOTSTRAP,
        {"SIZE": 1000, "DRAWS": 10000},
        {"SIZE": 100000, "DRAWS": 100},
    ),
    driven(
        "cnn_mnist",
        "oreilly-japan/deep-learning-from-scratch@07b1161",
        "ch07",
        drivers.CONVNET,
        {"SIZE": 100, "STEPS": 10},
        {"SIZE": 500, "STEPS": 3},
        tolerance=1e-6,
    ),
    driven(
        "llama",
        "likejazz/llama3.np@7dae0e1",
        ".",
        drivers.LLAMA,
        {"SIZE": 5, "NEW": 20},
        {"SIZE": 600, "NEW": 1},
        tolerance=0,
    ),
    simulation(
        "sph",
        "sph-python@e4d8ab6",
        "sph.py",
        "pos, vel, rho",
        [to("tEnd = 12", 4)],
        [to("N = 400", 2000), to("tEnd = 12", 0.2)],
    ),
    Program(
        "shallow_water",
        "jostbr/shallow-water@a4a1ad5",
        "swe.py",
        [to("max_time_step = 5000", 1500)],
        [to("N_x = 150", 1000), to("N_y = 150", 1000), to("max_time_step = 5000", 30)],
        "eta_n, u_n, v_n",
        loop="while (time_step",
        stop="eta_anim =",
    ),
    driven(
        "ocean_state",
        HPC,
        ".",
        drivers.OCEAN.format("equation_of_state"),
        {"SIZE": 2**16, "STEPS": 60},
        {"SIZE": 2**21, "STEPS": 3},
    ),
    Program(
        "smoke",
        BOOK,
        "code/smoke_1.py",
        [to("frames=800", 80)],
        [to("N = 128", 768), to("frames=800", 5)],
        "dens, u, v",
        tolerance=1e-5,
    ),
    Program(
        "ray_tracer",
        "jamesbowman/raytrace@1b919d2",
        "rt3.py",
        [],
        [("(400, 300)", "(1920, 1080)")],
        "*color.components()",
        begin="t0 =",
        stop="rgb = [",
        edits=[("from PIL import Image", "")],
    ),
    Program(
        "american_put",
        "yhilpisch/dawp@f05f358",
        "python36/07_amo/LSM_primal_valuation.py",
        [],
        [to("I = 25000", 250000)],
        "V0, V",
        begin="S0 =",
        tolerance=1e-6,
    ),
    Program(
        "mlp",
        SCRATCH,
        "mlfromscratch/examples/multilayer_perceptron.py",
        [to("n_epochs=50", 5)],
        [to("n_hidden = 512", 1536), to("n_epochs=50", 2)],
        "train_err, val_err, clf.layers[2].W",
        stop="n = len(",
        tolerance=1e-6,
    ),
    driven(
        "gpt2",
        "jaymody/picoGPT@817292b",
        ".",
        drivers.GPT,
        {"SIZE": 10, "STEPS": 4},
        {"SIZE": 250, "STEPS": 2},
        tolerance=0,
        grows=True,
    ),
]
PROGRAMS += of_kind(
    "loops",
    Program(
        "ising",
        "rajeshrinet/compPhy@00cef9a",
        "notebooks/2014/IsingModel.ipynb",
        [to("nt      = 32", 2)],
        [to("nt      = 32", 2), to("N       = 10", 64), to("eqSteps = 2**8", 3), to("mcSteps = 2**10", 4)],
        "E, M, C, X, config",
        loop="for tt in",
        stop="f = plt.figure(figsize=(18",
    ),
    installed(
        "dtw",
        "pierre-rouanet/dtw@6c080af",
        ".",
        "dtw",
        drivers.DTW,
        {"SIZE": 100, "STEPS": 50},
        {"SIZE": 700, "STEPS": 2},
    ),
    driven(
        "md",
        "Allen-Tildesley/examples@4818bc8",
        "python_examples",
        drivers.MD,
        {"SIZE": 4, "STEPS": 25},
        {"SIZE": 9, "STEPS": 2},
    ),
    driven(
        "heat_waves",
        "ecjoliver/marineHeatWaves@d7292bf",
        ".",
        drivers.HEAT_WAVES,
        {"SIZE": 33, "STEPS": 8},
        {"SIZE": 200, "STEPS": 2},
    ),
)
PROGRAMS += of_kind(
    "libraries",
    installed(
        "mcmc",
        "dfm/emcee@8ab6c0f",
        "src",
        "emcee",
        drivers.MCMC,
        {"SIZE": 50, "STEPS": 1500},
        {"SIZE": 20000, "STEPS": 200},
    ),
    installed(
        "denoise",
        "timsainb/noisereduce@51c8534",
        ".",
        "noisereduce",
        drivers.DENOISE,
        {"SIZE": 1, "STEPS": 10},
        {"SIZE": 12, "STEPS": 2},
    ),
    installed(
        "kriging",
        "GeoStat-Framework/PyKrige@5e896fb",
        "src",
        "pykrige",
        drivers.KRIGING,
        {"SIZE": 155, "GRID": 100, "STEPS": 12},
        {"SIZE": 1000, "GRID": 100, "STEPS": 2},
        tolerance=1e-6,
    ),
    Program(
        "fem",
        "kinnala/scikit-fem@365167e",
        "docs/examples/ex11.py",
        [],
        [("MeshHex().refined(3).with", "MeshHex.init_tensor(*[np.linspace(0, 1, 12)] * 3).with")],
        "u, K.diagonal()",
        begin="m = MeshHex",
        stop="sf =",
    ),
)
