"""Bounds on the mean of losses in [0, 1] that use more than the sample mean."""

from libc.math cimport M_PI, atan2, exp, fabs, hypot, log, log1p, sqrt

cdef enum:
    ORDER = 16  # (1/8)^(ORDER + 1) is below the rounding error
    MAX_STEPS = 50
    NODES = 54
    POWERS = 24

cdef double SPACING = 1. / 6
cdef double MAX_WEALTH = 1e100  # far past any alarm; infinity could never fall again


cdef inline double series(const double* terms, double x, double* slope) noexcept nogil:
    cdef double value = terms[ORDER]
    cdef int j
    slope[0] = 0
    for j in range(ORDER - 1, -1, -1):
        slope[0] = slope[0] * x + value
        value = value * x + terms[j]
    return value


def betting_stretch(
    const double[::1] losses,
    const double[::1] bets,
    double level,
    double top,
    double reach,
    Py_ssize_t start,
    double[::1] out,
):
    """Fill out[start:] with the running betting bound while it stays in [top − reach, top].

    The log wealth Σ ln(1 + bet·(m − loss)) is kept as a power series in x = (top − m)/reach, so a
    row costs the same however many came before. The caller chooses `reach` so that no factor
    falls by more than an eighth. Returns the first row that is not filled.
    """
    cdef double[ORDER + 1] terms, lost, new, weights
    cdef double gain, ratio, power, total, excess, slope, step, x = 0
    cdef Py_ssize_t t, stop = losses.shape[0]
    cdef int j
    with nogil:
        for j in range(ORDER + 1):
            terms[j], lost[j], weights[j] = 0, 0, -1. / max(j, 1)
        for t in range(losses.shape[0]):
            gain = bets[t] * (top - losses[t])
            new[0] = log1p(gain)
            power = ratio = bets[t] * reach / (1 + gain)
            for j in range(1, ORDER + 1):
                new[j] = power * weights[j]
                power *= ratio
            for j in range(ORDER + 1):  # Kahan's sum: equal losses would all round one way
                new[j] -= lost[j]
                total = terms[j] + new[j]
                lost[j] = (total - terms[j]) - new[j]
                terms[j] = total
            if t < start:
                continue
            if terms[0] + x * (terms[1] + x * terms[2]) > level:  # the terms left out are negative
                if series(terms, 1, &slope) >= level:
                    stop = t
                    break
                excess = series(terms, x, &slope) - level
                for _ in range(MAX_STEPS if excess > 0 else 0):
                    step = -excess / slope
                    x += step
                    if fabs(step) < 1e-8:
                        break
                    excess = series(terms, x, &slope) - level
            out[t] = top - x * reach
    return stop


cdef double saddle(const double[::1] gaps, const double[::1] counts, double pole) noexcept nogil:
    """The c in (0, pole) with Σ count·c·gap/(1 − c·gap) = 1.

    The sum is convex in c, so Newton's method descends to the root from any point beyond it.
    """
    cdef double c = pole / 2, excess, slope, inverse, following
    cdef bint is_beyond = False
    cdef Py_ssize_t j
    while True:
        excess, slope = -1, 0
        for j in range(gaps.shape[0]):
            inverse = 1 / (1 - c * gaps[j])
            excess += counts[j] * c * gaps[j] * inverse
            slope += counts[j] * gaps[j] * inverse * inverse
        is_beyond |= excess > 0
        following = c - excess / slope if is_beyond else (c + pole) / 2
        if not (0 < following < c if is_beyond else c < following < pole):
            return c
        c = following


cdef inline double complex log1p_complex(double complex z) noexcept nogil:
    return 0.5 * log1p(z.real * (2 + z.real) + z.imag * z.imag) + 1j * atan2(z.imag, 1 + z.real)


cdef struct Exponent:
    # g(z) = −ln(1 + z) − Σ count·ln(1 − β·z), where β = c·gap/(1 − c·gap). The terms from `start`
    # to `stop` are small while |z| ≤ `radius`, and are summed as one power series in z/radius.
    const double* gaps
    const double* counts
    Py_ssize_t size, start, stop
    double c, radius
    double[POWERS + 1] sums


cdef inline double beta(const Exponent* g, Py_ssize_t j) noexcept nogil:
    return g.c * g.gaps[j] / (1 - g.c * g.gaps[j])


cdef void expand(Exponent* g, double radius) noexcept nogil:
    cdef double ratio, power
    cdef int k
    g.radius, g.start = radius, 0
    for k in range(POWERS + 1):
        g.sums[k] = 0
    while g.start < g.size and beta(g, g.start) * radius < -0.5:
        g.start += 1
    g.stop = g.start
    while g.stop < g.size and beta(g, g.stop) * radius <= 0.5:
        ratio, power = beta(g, g.stop) * radius, g.counts[g.stop]
        for k in range(1, POWERS + 1):
            power *= ratio
            g.sums[k] += power
        g.stop += 1


cdef double complex evaluate(
    const Exponent* g, double complex z, double complex* slope
) noexcept nogil:
    cdef double complex x = z / g.radius, value = 0, derivative = 0
    cdef Py_ssize_t j
    cdef int k
    for k in range(POWERS, 0, -1):
        derivative = derivative * x + g.sums[k]
        value = (value + g.sums[k] / k) * x
    value, derivative = value - log1p_complex(z), derivative / g.radius - 1 / (1 + z)
    for j in range(g.stop - g.size, g.start):  # the terms outside the series, from both ends
        if j < 0:
            j += g.size
        value = value - g.counts[j] * log1p_complex(-beta(g, j) * z)
        derivative = derivative + g.counts[j] * beta(g, j) / (1 - beta(g, j) * z)
    slope[0] = derivative
    return value


def dirichlet_log_tail(const double[::1] gaps, const double[::1] counts):
    """ln P(Σ gapⱼ·Wⱼ > 0) for W ~ Dirichlet(counts). The gaps ascend, from below 0 to above.

    The sum has the sign of Σ gapⱼ·Gamma(countⱼ), whose Laplace transform is inverted along the
    path of steepest descent, g(z) = −τ²/2. There the integrand is Gaussian in τ and the
    trapezoidal rule converges geometrically. Time is linear in the number of gaps.
    """
    cdef Exponent g
    cdef double tau, integral, radius, curvature = 1, log_peak = 0
    cdef double complex z = 0, velocity, slope, step
    cdef Py_ssize_t j
    cdef int node
    g.gaps, g.counts, g.size = &gaps[0], &counts[0], gaps.shape[0]
    g.start, g.stop, g.radius = 0, 0, 0
    with nogil:
        g.c = saddle(gaps, counts, 1 / gaps[g.size - 1])
        for j in range(g.size):
            curvature += counts[j] * beta(&g, j) ** 2
            log_peak -= counts[j] * log1p(-g.c * gaps[j])
        velocity = 1j / sqrt(curvature)
        integral = velocity.imag / 2
        for node in range(1, NODES + 1):
            tau = node * SPACING
            z = z + SPACING * velocity
            # The series is least accurate at its radius, which only the last nodes may approach.
            radius = hypot(z.real, z.imag) * NODES / node
            if radius > g.radius:
                expand(&g, 1.25 * radius)
            for _ in range(8):
                step = evaluate(&g, z, &slope) + tau * tau / 2
                step = step / slope
                z = z - step
                if hypot(step.real, step.imag) < 1e-16 * exp(tau * tau / 4) * hypot(z.real, z.imag):
                    break
            velocity = -tau / slope
            integral += exp(-tau * tau / 2) * velocity.imag
    return log_peak + log(SPACING / M_PI * integral)


def restarted_wealth(
    const double[:, :] ratios,
    Py_ssize_t n_earlier,
    const double[::1] thresholds,
    double[:, ::1] wealth,
    double[::1] peaks,
    Py_ssize_t[::1] crossings,
):
    """Advance, for each column of `ratios`, a supermartingale that grows if their mean exceeds 1.

    Row t starts a new gambler with the stake 1/(t(t + 1)), so a late change is found almost as soon
    as an early one. `wealth` (columns, bets) holds the gamblers' sum for each bet 1/2, 1/4, ....
    `peaks` gets each column's highest evidence, and `crossings`, where it is negative, the first
    row at which that reached the column's threshold.
    """
    cdef Py_ssize_t i, j, k, n_bets = wealth.shape[1]
    cdef double t, stake, unspent, gain, total
    with nogil:
        for i in range(ratios.shape[0]):
            t = n_earlier + i + 1
            stake, unspent = 1 / (t * (t + 1)), 1 / (t + 1)
            for j in range(ratios.shape[1]):
                gain, total = ratios[i, j] - 1, 0
                for k in range(n_bets):
                    gain *= 0.5
                    wealth[j, k] = min((wealth[j, k] + stake) * (1 + gain), MAX_WEALTH)
                    total += wealth[j, k]
                total = total / n_bets + unspent
                peaks[j] = max(peaks[j], total)
                if total >= thresholds[j] and crossings[j] < 0:
                    crossings[j] = i
