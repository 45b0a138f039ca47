"""The C text of a header, as `string.Template` pieces. `c_header` chooses and fills them.

The code reads two tables from start to end, `shape` (whole numbers) and `values`, so that it is
the same for one model and for a blend of many. `${f}` is the suffix of libm's float functions.
"""

OPENING = """\
/* A classifier exported by demarcate $version.
 * Model: $description
 * Flash: about $flash bytes. RAM: about $ram bytes, all stack. (At -Os or -O2, without libm.)
 * $accuracy
 *
 *     $real x[${NAME}_FEATURES] = {...};  // in the data's units, in the order below
 *     $real probabilities[${NAME}_CLASSES];
 *     int best = ${name}_predict(x, probabilities);
 *     if (best >= 0) puts(${name}_label(best));
 *
 * C99 or C++. Link with -lm, and compile without -ffast-math.
 */
#ifndef $guard
#define $guard

#include <float.h>
#include <math.h>
#include <stddef.h>

#define ${NAME}_FEATURES $features
#define ${NAME}_CLASSES $classes
#define ${NAME}_FLASH_BYTES $flash
#define ${NAME}_RAM_BYTES $ram
"""

DOUBLE_CHECK = """
#if DBL_MANT_DIG < 53
#error "This compiler's double is too short for this model. Export it with float precision."
#endif
"""

TABLES = """
static const char *const ${name}_features[] = {
$feature_names
};

static const char *const ${name}_labels[] = {
$labels
};

/* Centre and scale, column by column, of each distinct scaling. */
static const $real ${name}_scalings[] = {
$scalings
};

/* Sizes and numbers, in the order in which the functions below read them. */
static const int ${name}_shape[] = {
$shape
};

static const $real ${name}_values[] = {
$values
};

typedef struct {
    const int *shape;
    const $real *value;
} ${name}_cursor;

static inline void ${name}_scale(const $real *x, int scaling, $real *z)
{
    const $real *pair = ${name}_scalings + scaling;
    for (int i = 0; i < ${NAME}_FEATURES; i++, pair += 2) {
        $real scaled = (x[i] - pair[0]) / pair[1];
        z[i] = scaled > $reach ? $reach : scaled < -$reach ? -$reach : scaled;
    }
}
"""

ACTIVATIONS = {
    "relu": "sum < 0 ? 0 : sum",
    "tanh": "tanh${f}(sum)",
    "sigmoid": "1 / (1 + exp${f}(-sum))",
    "silu": "sum / (1 + exp${f}(-sum))",
}

NETWORK = """
static inline $real ${name}_activate(int activation, $real sum)
{
    switch (activation) {
${activations}    default: return sum;
    }
}

/* Turns the scaled row z into class scores, which it leaves in z or in spare. */
static inline $real *${name}_network(${name}_cursor *at, $real *z, $real *spare)
{
    int inputs = ${NAME}_FEATURES;
    for (int layers = *at->shape++; layers > 0; layers--) {
        const int units = *at->shape++, activation = *at->shape++;
        $real *outputs = spare;
        for (int unit = 0; unit < units; unit++) {
            $real sum = *at->value++;
            for (int i = 0; i < inputs; i++) sum += *at->value++ * z[i];
            outputs[unit] = ${name}_activate(activation, sum);
        }
        spare = z;
        z = outputs;
        inputs = units;
    }
    return z;
}
"""

MIXTURE = """
/* Turns the scaled row z into class scores, which it leaves in z. */
static inline $real *${name}_mixture(${name}_cursor *at, $real *z, $real *distances)
{
    const int gaussians = *at->shape++, full = *at->shape++;
    for (int k = 0; k < gaussians; k++) {
        const $real *mean = at->value;
        at->value += ${NAME}_FEATURES;
        distances[k] = 0;
        for (int i = 0; i < ${NAME}_FEATURES; i++) {
            $real whitened = 0;
            for (int j = full ? 0 : i; j <= i; j++) whitened += *at->value++ * (z[j] - mean[j]);
            distances[k] += whitened * whitened;
        }
    }
    for (int c = 0; c < ${NAME}_CLASSES; c++) {
        /* A log of a sum of exponentials, kept relative to the largest so far. */
        $real top = -$largest, sum = 0;
        for (int terms = *at->shape++; terms > 0; terms--) {
            const $real term = *at->value++ - distances[*at->shape++];
            const $real ratio = exp${f}(-fabs${f}(term - top));
            sum = term > top ? sum * ratio + 1 : sum + ratio;
            if (term > top) top = term;
        }
        z[c] = top + log${f}(sum);
    }
    return z;
}
"""

LINEAR_INPUTS = """\
        ${name}_scale(x, *at.shape++, z);"""

# The arcsinh is spelt out, because the C libraries of some microcontrollers lack it.
ARCSINH_INPUTS = """\
        for (int step = 0, steps = *at.shape++; step < steps; step++) {
            ${name}_scale(step ? z : x, *at.shape++, z);
            if (!*at.shape++) continue;
            for (int i = 0; i < ${NAME}_FEATURES; i++) {
                /* ln(1 + rise), with the rounding error of 1 + rise divided out. */
                const $real size = fabs${f}(z[i]);
                const $real rise = size + size * size / (1 + sqrt${f}(1 + size * size));
                const $real sum = 1 + rise;
                const $real value = sum > 1 ? log${f}(sum) * (rise / (sum - 1)) : rise;
                z[i] = z[i] < 0 ? -value : value;
            }
        }"""

PUBLIC = """
/* Returns the position of the likeliest class, and writes each class's probability unless
 * probabilities is NULL. Returns -1 and writes nothing if x holds NaN or infinity, or if the
 * scores overflow. */
static inline int ${name}_predict(const $real *x, $real *probabilities)
{
    ${name}_cursor at = {${name}_shape, ${name}_values};
    $real z[$width] = {0}, spare[$width] = {0}, total[${NAME}_CLASSES] = {0};
    int best = 0;
    for (int i = 0; i < ${NAME}_FEATURES; i++)
        if (!(fabs${f}(x[i]) <= $largest)) return -1;
    for (int member = 0; member < $members; member++) {
        const $real gain = *at.value++, share = *at.value++;
$inputs
        $real *scores = $scores;
        $real top = scores[0], sum = 0;
        for (int c = 1; c < ${NAME}_CLASSES; c++)
            if (scores[c] > top) top = scores[c];
        for (int c = 0; c < ${NAME}_CLASSES; c++)
            sum += scores[c] = exp${f}(gain * (scores[c] - top));
        if (!(sum >= 1)) return -1;
        for (int c = 0; c < ${NAME}_CLASSES; c++) total[c] += share * scores[c] / sum;
    }
    for (int c = 0; c < ${NAME}_CLASSES; c++) {
        if (total[c] > total[best]) best = c;
        if (probabilities) probabilities[c] = total[c];
    }
    return best;
}

/* The label of a class, in UTF-8, or NULL if there is no such class. */
static inline const char *${name}_label(int position)
{
    return position >= 0 && position < ${NAME}_CLASSES ? ${name}_labels[position] : NULL;
}

/* The name of x[position], in UTF-8, or NULL if there is no such feature. */
static inline const char *${name}_feature(int position)
{
    return position >= 0 && position < ${NAME}_FEATURES ? ${name}_features[position] : NULL;
}

#endif
"""
