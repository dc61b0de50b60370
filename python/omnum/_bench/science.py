"""More programs of `omnum bench`, written as scientists write them."""

from typing import Any

from omnum._bench.programs import program

# Python loops over rows and slices.


@program("science", "float64", (110, 110), tolerance=1e-13)
def cholesky(np: Any, a: Any) -> Any:
    a = a @ a.T + len(a) * np.eye(len(a))
    for i in range(len(a)):
        for j in range(i):
            a[i, j] = (a[i, j] - np.dot(a[i, :j], a[j, :j])) / a[j, j]
        a[i, i] = np.sqrt(a[i, i] - a[i, :i] @ a[i, :i])
    return np.tril(a)


@program("science", "float64", (450, 450), tolerance=1e-13)
def pivoted_lu(np: Any, a: Any) -> Any:
    for k in range(len(a) - 1):
        pivot = k + np.argmax(np.abs(a[k:, k]))
        a[[k, pivot]] = a[[pivot, k]]
        a[k + 1 :, k] /= a[k, k]
        a[k + 1 :, k + 1 :] -= np.outer(a[k + 1 :, k], a[k, k + 1 :])
    return a


@program("science", "float64", (300, 120), tolerance=1e-12)
def gram_schmidt(np: Any, q: Any) -> Any:
    for k in range(q.shape[1]):
        q[:, k] /= np.linalg.norm(q[:, k])
        for j in range(k + 1, q.shape[1]):
            q[:, j] -= q[:, k] * np.dot(q[:, k], q[:, j])
    return q


@program("science", "float64", (3000,), tolerance=1e-11)
def levinson(np: Any, noise: Any) -> Any:
    r = 0.5 ** np.arange(1, 3001, dtype=float).clip(max=60) + 1e-4 * noise
    y, error = np.zeros(len(r)), 1.0
    for k in range(len(r)):
        reflection = -(r[k] + np.dot(np.flip(r[:k]), y[:k])) / error
        y[:k] += reflection * np.flip(y[:k])
        y[k] = reflection
        error *= 1 - reflection**2
    return y


@program("science", "float64", (400, 400))
def alternating_sweeps(np: Any, u: Any) -> Any:
    p, q = np.zeros_like(u), np.zeros_like(u)
    for _ in range(6):
        for j in range(1, len(u) - 1):
            p[1:-1, j] = 1 / (4 - p[1:-1, j - 1])
            q[1:-1, j] = (u[:-2, j] + u[2:, j] + q[1:-1, j - 1]) * p[1:-1, j]
        for j in range(len(u) - 2, 0, -1):
            u[1:-1, j] = p[1:-1, j] * u[1:-1, j + 1] + q[1:-1, j]
        u = u.T
    return u


@program("science", "float64", (350, 350))
def shortest_paths(np: Any, lengths: Any) -> Any:
    path = (lengths * 1000).astype(np.int32)
    for k in range(len(path)):
        path[:] = np.minimum(path, np.add.outer(path[:, k], path[k, :]))
    return path


@program("science", "float64", (4000, 20), (4000,), tolerance=1e-13)
def sparse_rows(np: Any, entries: Any, x: Any) -> Any:
    columns, values = (entries * len(x)).astype(np.uint32).ravel(), entries.ravel()
    starts, y = np.arange(0, entries.size + 1, 20), np.empty(len(x))
    for i in range(len(x)):
        row = slice(starts[i], starts[i + 1])
        y[i] = values[row] @ x[columns[row]]
    return y


# Stencils in three dimensions, with many fields.


@program("science", "float64", (70, 70, 70))
def heat_3d(np: Any, a: Any) -> Any:
    b, inner = a.copy(), (slice(1, -1),) * 3
    for _ in range(16):
        b[inner] = a[inner] + 0.125 * (
            (a[2:, 1:-1, 1:-1] - 2 * a[inner] + a[:-2, 1:-1, 1:-1])
            + (a[1:-1, 2:, 1:-1] - 2 * a[inner] + a[1:-1, :-2, 1:-1])
            + (a[1:-1, 1:-1, 2:] - 2 * a[inner] + a[1:-1, 1:-1, :-2])
        )
        a, b = b, a
    return a


@program("science", "float32", (3, 96, 96, 96))
def maxwell(np: Any, field: Any) -> Any:
    ex, ey, ez = field
    hx, hy, hz = (np.zeros_like(ex) for _ in range(3))
    for step in range(5):
        hx[:, :-1, :-1] -= 0.5 * (np.diff(ez, axis=1)[:, :, :-1] - np.diff(ey, axis=2)[:, :-1])
        hy[:-1, :, :-1] -= 0.5 * (np.diff(ex, axis=2)[:-1] - np.diff(ez, axis=0)[:, :, :-1])
        hz[:-1, :-1] -= 0.5 * (np.diff(ey, axis=0)[:, :-1] - np.diff(ex, axis=1)[:-1])
        ex[:, 1:, 1:] += 0.5 * (hz[:, 1:, 1:] - hz[:, :-1, 1:] - hy[:, 1:, 1:] + hy[:, 1:, :-1])
        ey[1:, :, 1:] += 0.5 * (hx[1:, :, 1:] - hx[1:, :, :-1] - hz[1:, :, 1:] + hz[:-1, :, 1:])
        ez[1:, 1:] += 0.5 * (hy[1:, 1:] - hy[:-1, 1:] - hx[1:, 1:] + hx[1:, :-1])
        ez[48, 48, 48] = step
    return field


@program("science", "float64", (204, 204, 60), (200, 200, 60))
def flux_limiter(np: Any, u: Any, weight: Any) -> Any:
    lap = 4 * u[1:-1, 1:-1] - (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])
    east, north = lap[1:, 1:-1] - lap[:-1, 1:-1], lap[1:-1, 1:] - lap[1:-1, :-1]
    east = np.where(east * (u[2:-1, 2:-2] - u[1:-2, 2:-2]) > 0, 0, east)
    north = np.where(north * (u[2:-2, 2:-1] - u[2:-2, 1:-2]) > 0, 0, north)
    return u[2:-2, 2:-2] - weight * (east[1:] - east[:-1] + north[:, 1:] - north[:, :-1])


@program("science", "float64", (128, 128, 60), (129, 128, 60))
def vertical_solver(np: Any, u: Any, wind: Any) -> Any:
    c, d = np.zeros_like(u), np.zeros_like(u)
    for k in range(1, u.shape[2]):
        lift = 0.25 * (wind[1:, :, k] + wind[:-1, :, k])
        scale = 1 / (3 + lift * c[:, :, k - 1])
        c[:, :, k] = lift * scale
        d[:, :, k] = (u[:, :, k] - u[:, :, k - 1] + lift * d[:, :, k - 1]) * scale
    for k in range(u.shape[2] - 2, -1, -1):
        d[:, :, k] -= c[:, :, k] * d[:, :, k + 1]
    return d


# Fluids, with boundary copies and a test of convergence.


def _pressure(np: Any, source: Any, most: int) -> Any:
    p, change, steps = np.zeros_like(source), 1.0, 0
    while change > 1e-9 and steps < most:
        old = p.copy()
        p[1:-1, 1:-1] = (old[1:-1, 2:] + old[1:-1, :-2] + old[2:, 1:-1] + old[:-2, 1:-1]) / 4 - source[
            1:-1, 1:-1
        ]
        p[:, 0], p[:, -1], p[0], p[-1] = p[:, 1], p[:, -2], p[1], 0
        change, steps = np.sum(np.abs(p - old)) / np.sum(np.abs(p)), steps + 1
    return p


@program("science", "float64", (61, 61))
def pressure_coarse(np: Any, source: Any) -> Any:
    return _pressure(np, source, 1000)


@program("science", "float64", (201, 201))
def pressure_medium(np: Any, source: Any) -> Any:
    return _pressure(np, source, 200)


@program("science", "float64", (1001, 1001))
def pressure_fine(np: Any, source: Any) -> Any:
    return _pressure(np, source, 10)


@program("science", "float64", (100, 400, 9), tolerance=1e-13)
def lattice_boltzmann(np: Any, f: Any) -> Any:
    cx, cy = np.array([0, 0, 1, 1, 1, 0, -1, -1, -1]), np.array([0, 1, 1, 0, -1, -1, -1, 0, 1])
    weights = np.array([16, 4, 1, 4, 1, 4, 1, 4, 1]) / 36
    y, x = np.ogrid[:100, :400]
    solid = (x - 100) ** 2 + (y - 50) ** 2 < 400
    f += 4
    for _ in range(8):
        for i in range(9):
            f[:, :, i] = np.roll(np.roll(f[:, :, i], cx[i], axis=1), cy[i], axis=0)
        bounced = f[solid][:, [0, 5, 6, 7, 8, 1, 2, 3, 4]]
        density = f.sum(axis=2)
        ux, uy = np.sum(f * cx, 2) / density, np.sum(f * cy, 2) / density
        rest = np.zeros(f.shape)
        for i in range(9):
            along = cx[i] * ux + cy[i] * uy
            rest[:, :, i] = density * weights[i] * (1 + 3 * along + 4.5 * along**2 - 1.5 * (ux**2 + uy**2))
        f -= (f - rest) / 1.5
        f[solid] = bounced
    return f


# Masked updates on complex numbers.


@program("science", "float64", (500,), (500,))
def julia(np: Any, across: Any, down: Any) -> Any:
    z = 2 * across - 1 + 1j * (2 * down[:, None] - 1)
    steps = np.zeros(z.shape, int)
    for step in range(24):
        alive = np.abs(z) < 2
        steps[alive] = step
        z[alive] = z[alive] ** 2 + (-0.4 + 0.6j)
    return steps


@program("science", "float64", (400_000,), tolerance=1e-13)
def absorbing_wave(np: Any, x: Any) -> Any:
    psi = np.exp(20j * x) / (1 + x * x)
    for _ in range(4):
        psi *= np.exp(-0.1j * (x**2 + np.abs(psi) ** 2))
        psi[(x < 0.1) | (x > 0.9)] *= 0.9
    return psi


# Convolution by windows.


@program("science", "float32", (8, 32, 32, 3), (5, 5, 3, 16), tolerance=1e-5)
def window_loop(np: Any, images: Any, filters: Any) -> Any:
    out = np.empty((8, 28, 28, 16), images.dtype)
    for i in range(28):
        for j in range(28):
            out[:, i, j] = np.sum(images[:, i : i + 5, j : j + 5, :, None] * filters, axis=(1, 2, 3))
    return np.maximum(out, 0).reshape(8, 14, 2, 14, 2, 16).max(axis=(2, 4))


@program("science", "float64", (700, 700), (5, 5), tolerance=1e-14)
def sliding_windows(np: Any, image: Any, weights: Any) -> Any:
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(image, 2, mode="edge"), (5, 5))
    return (windows * weights).sum(axis=(2, 3)) - np.einsum("ijkl,lk->ij", windows, weights)


# Products mixed with elementwise work.


@program("science", "float64", (2000, 2000), (4, 2000), tolerance=1e-13)
def rank_two_update(np: Any, a: Any, v: Any) -> Any:
    a += np.outer(v[0], v[1]) + np.outer(v[2], v[3])
    return 1.5 * a @ (1.2 * v[0] @ a + v[1])


@program("science", "float64", (700, 700), (700,), tolerance=1e-10)
def conjugate_gradients(np: Any, m: Any, b: Any) -> Any:
    a = m + m.T + 50 * np.eye(len(b))
    x, r, p = np.zeros_like(b), b.copy(), b.copy()
    for _ in range(100):
        product, size = a @ p, r @ r
        step = size / (p @ product)
        x, r = x + step * p, r - step * product
        p = r + (r @ r) / size * p
    return x


@program("science", "float32", (2000, 200), (200, 200), (200, 10), tolerance=1e-4)
def perceptron(np: Any, x: Any, first: Any, second: Any) -> Any:
    first, second = (first - 0.5) / 10, second - 0.5
    for _ in range(8):
        hidden = np.tanh(x @ first)
        error = (1 / (1 + np.exp(-hidden @ second)) - x[:, :10]) / len(x) / 20
        first -= x.T @ (error @ second.T * (1 - hidden**2))
        second -= hidden.T @ error
    return first, second


@program("science", "float64", (600, 3), (600, 1), tolerance=1e-11)
def gravity(np: Any, position: Any, mass: Any) -> Any:
    velocity = np.zeros_like(position)
    for _ in range(8):
        dx, dy, dz = (position[:, k : k + 1].T - position[:, k : k + 1] for k in range(3))
        inverse = dx**2 + dy**2 + dz**2 + 0.01
        inverse[inverse > 0] = inverse[inverse > 0] ** -1.5
        velocity += 1e-3 * np.hstack([(d * inverse) @ mass for d in (dx, dy, dz)])
        position += 1e-3 * velocity
    return position
