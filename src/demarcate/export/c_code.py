"""The C text of a header, apart from the steps in `c_steps`, as pieces for `string.Template`.

The code is driven by tables, so its size does not grow with the number of members. `$real` is
double or float, `$f` is that type's suffix for constants and libm functions, and `$largest` is its
largest finite value. The float header must run with avr-libc, whose libm lacks much of C99's.
"""

from typing import NamedTuple

from demarcate.data.scales import HALLEY_STEPS
from demarcate.export.axes import ARCSINH, LINEAR, LOG


class Code(NamedTuple):
    """C text, and the flash that it takes: rounded up from gcc for x86-64 at -Os and -O2."""

    text: str
    flash_bytes: int = 0


#: A line that holds only a placeholder is filled from `OPTIONAL`, or else is removed.
HEADER = Code(
    """\
/* A classifier exported by demarcate $version.
 * Model: $description
 * Flash: about $flash bytes. RAM: about $ram bytes, all stack. (At -Os or -O2, without libm.)
 * $accuracy
 *
 *     $real x[${NAME}_FEATURES] = {...};  // in the data's units and the order below; $gaps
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

$double_check
static const char *const ${name}_features[] = {
$feature_names
};

static const char *const ${name}_labels[] = {
$labels
};

$category_functions
$functions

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
""",
    150,
)

#: What a model has in the place of the header's $functions.
MODEL_FUNCTIONS = Code(
    """\
$axes_function
$limit_table
$shrinkage_table
$factor_table
/* For each member of the model: its number of steps, the factor on its scores, and its weight. */
static const struct {
    int steps;
    $real inverse_temperature, blend_weight;
} ${name}_ensemble[] = {
$ensemble
};

/* For each step: its kind, its number of outputs, and where its integers and numbers start. */
static const int ${name}_steps[][4] = {
$steps
};

$integer_table
static const $real ${name}_numbers[] = {
$numbers
};

static inline void ${name}_apply(const int *step, int inputs, const $real *in, $real *out)
{
    const int outputs = step[1];
    $integer_pointer
    const $real *number = ${name}_numbers + step[3];
    switch (step[0]) {
    $cases
    }
}

/* Returns the position of the likeliest class, and writes each class's probability unless
 * probabilities is NULL. Returns -1 and writes nothing if x holds $refused, or if the scores
 * overflow. */
static inline int ${name}_predict(const $real *x, $real *probabilities)
{
    $real work[$work] = {0}, total[${NAME}_CLASSES] = {0};
    int step = 0, best = 0;
    $lock_variables
    $to_axes
    for (int member = 0; member < $member_count; member++) {
        $real *values = work, top, sum = 0;
        int width = $inputs;
        for (int i = 0; i < $inputs; i++) {
            values[i] = x[i];
            $skip_left_out
            if (fabs$f(x[i]) > $largest) return -1;
            $apply_limits
        }
        for (int left = ${name}_ensemble[member].steps; left > 0; left--, step++) {
            /* A step reads one end of the work array and writes the other. */
            $real *results = values == work ? work + $work - ${name}_steps[step][1] : work;
            ${name}_apply(${name}_steps[step], width, values, results);
            values = results;
            width = ${name}_steps[step][1];
        }
        $exclude_classes
        top = values[0];
        for (int c = 1; c < ${NAME}_CLASSES; c++)
            if (values[c] > top) top = values[c];
        $read_locks
        for (int c = 0; c < ${NAME}_CLASSES; c++)
            sum += values[c] =
                exp$f(${name}_ensemble[member].inverse_temperature * (values[c] - top));
        if (!(sum >= 1)) return -1;
        for (int c = 0; c < ${NAME}_CLASSES; c++)
            total[c] += ${name}_ensemble[member].blend_weight * values[c] / sum;
    }
    $shrink
    $reweight
    for (int c = 0; c < ${NAME}_CLASSES; c++) {
        if (total[c] > total[best]) best = c;
        if (probabilities) probabilities[c] = total[c];
    }
    return best;
}
""",
    700,
)

_DOUBLE_CHECK = """\
#if DBL_MANT_DIG < 53
#error "This compiler's double is too short for this model. Export it with float precision."
#endif
"""

_CATEGORY_FUNCTIONS = """\
static const char *const ${name}_categories[] = {
$categories
};

/* Where each feature's categories start, and where the last one's end. */
static const int ${name}_category_starts[] = {
$category_starts
};

/* The category of x[position] that has this code, in UTF-8, or NULL if there is none. */
static inline const char *${name}_category(int position, int code)
{
    if (position < 0 || position >= ${NAME}_FEATURES || code < 0) return NULL;
    const int *start = ${name}_category_starts + position;
    return code < start[1] - start[0] ? ${name}_categories[start[0] + code] : NULL;
}

static inline int ${name}_lower(char letter)
{
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

/* The value of x[position] for a category's text: its code, or NAN if the text is unknown or NULL.
 * White space around it is ignored, and so is ASCII case unless that tells categories apart. */
static inline $real ${name}_code(int position, const char *text)
{
    const char *known;
    $real found = NAN;
    while (text && (*text == ' ' || (*text >= '\\t' && *text <= '\\r'))) text++;
    for (int code = 0; text && (known = ${name}_category(position, code)) != NULL; code++) {
        const char *rest = text;
        int is_exact = 1;
        while (*known && ${name}_lower(*known) == ${name}_lower(*rest))
            is_exact &= *known++ == *rest++;
        while (*rest == ' ' || (*rest >= '\\t' && *rest <= '\\r')) rest++;
        if (*known || *rest) continue;
        found = ($real)code;
        if (is_exact) break;
    }
    return found;
}
"""

_LIMIT_TABLE = """\
/* The lowest and highest plausible value of each feature. Any other value is a gap. */
static const $real ${name}_limits[][2] = {
$limits
};

static inline int ${name}_is_gap(const $real *x, int i)
{
    return !(x[i] >= ${name}_limits[i][0] && x[i] <= ${name}_limits[i][1]);
}
"""

_SHRINKAGE_TABLE = """\
/* How far a gap in each feature moves the probabilities toward the classes' priors. */
static const $real ${name}_shrinkage[] = {
$shrinkage
};

static const $real ${name}_priors[] = {
$priors
};
"""

_SHRINK = """\
for (int i = 0; i < $inputs; i++)
    if ($unless_locked$is_gap)
        for (int c = 0; c < ${NAME}_CLASSES; c++)
            total[c] += ${name}_shrinkage[i] * (${name}_priors[c] - total[c]);"""

_FACTOR_TABLE = """\
/* Each class's new prior over the one that the model was trained with. */
static const $real ${name}_factors[] = {
$factors
};
"""

_REWEIGHT = """\
$real weighted = 0;
for (int c = 0; c < ${NAME}_CLASSES; c++) weighted += total[c] *= ${name}_factors[c];
for (int c = 0; c < ${NAME}_CLASSES; c++) total[c] /= weighted;"""

_READ_LOCKS = """\
if (member == 0) {
    /* The first member is the network of the locked shapes. It rules out the classes that
     * score low. After a gap its scores are NaN, which rule out none. */
    for (int c = 0; c < ${NAME}_CLASSES; c++)
        locked |= excluded[c] = values[c] < top - $lock_margin;
    continue;
}"""

_AXES_FUNCTION = f"""\
/* For each axis: its kind, and then the number and the columns of the terms in its numerator and in
 * its denominator. */
static const int ${{name}}_axis_integers[] = {{
$axis_integers
}};

static const $real ${{name}}_axis_weights[] = {{
$axis_weights
}};

/* An axis is zero + f(a (numerator - b) / (denominator - c)) / rate. Each has a, b, c, zero, rate,
 * the slope and decay of its scale, and the ends at which it is clipped. */
static const $real ${{name}}_axis_numbers[][9] = {{
$axis_numbers
}};

/* Compensates and scales the features. Returns 0 if one that it needs is infinite. */
static inline int ${{name}}_axes(const $real *x, $real *out)
{{
    const int *integer = ${{name}}_axis_integers;
    const $real *weight = ${{name}}_axis_weights;
    for (int i = 0; i < $inputs; i++) {{
        const $real *number = ${{name}}_axis_numbers[i], slope = number[5], decay = number[6];
        const int kind = *integer++;
        $real sums[2] = {{0, 0}}, value, size, t;
        for (int side = 0; side < 2; side++)
            for (int left = *integer++; left > 0; left--, integer++) {{
                if (fabs$f(x[*integer]) > $largest) return 0;
                sums[side] += *weight++ * x[*integer];
            }}
        value = number[0] * (sums[0] - number[1]) / (sums[1] - number[2]);
        size = fabs$f(value);
        if (kind == {LOG}) value = log$f(value);
        else if (kind != {LINEAR} && size <= $largest) {{
            if (kind == {ARCSINH}) t = log$f(size + hypot$f(size, 1));
            else {{ /* Logicle and hyperlog are the inverse of a curve, found by Halley's method. */
                t = log$f(1 + size);
                if (t > size / (1 + slope)) t = size / (1 + slope);
                for (int left = {HALLEY_STEPS}; left > 0; left--) {{
                    const $real rising = exp$f(t), falling = slope * exp$f(-decay * t);
                    const $real bent = decay > 0 ? (slope - falling) / decay : slope * t;
                    const $real newton = (rising - 1 + bent - size) / (rising + falling);
                    const $real bend = (rising - decay * falling) / (rising + falling);
                    t -= newton / (1 - newton * bend / 2);
                }}
            }}
            value = value < 0 ? -t : t;
        }}
        value = number[3] + value / number[4];
        value = value < number[7] ? number[7] : value > number[8] ? number[8] : value;
        out[i] = fabs$f(value) < $largest ? value : NAN;
    }}
    return 1;
}}
"""

_TO_AXES = """\
/* From here on, the features are the positions on the axes. */
$real positions[$inputs];
if (!${name}_axes(x, positions)) return -1;
x = positions;"""

#: For each thing that only some models need, the placeholders that it fills.
OPTIONAL = {
    "axes": {"axes_function": Code(_AXES_FUNCTION, 1500), "to_axes": Code(_TO_AXES, 60)},
    "double": {"double_check": Code(_DOUBLE_CHECK)},
    "categories": {"category_functions": Code(_CATEGORY_FUNCTIONS, 380)},
    "integers": {
        "integer_table": Code("static const int ${name}_integers[] = {\n$integers\n};\n", 32),
        "integer_pointer": Code("const int *integer = ${name}_integers + step[2];", 30),
    },
    "limits": {
        "limit_table": Code(_LIMIT_TABLE, 32),
        "apply_limits": Code("if (${unless_locks}${name}_is_gap(x, i)) values[i] = NAN;", 100),
    },
    "left_out": {
        "skip_left_out": Code(
            "if (${name}_limits[i][0] > ${name}_limits[i][1]) continue; /* Left out. */", 30
        )
    },
    "shrinkage": {"shrinkage_table": Code(_SHRINKAGE_TABLE, 64), "shrink": Code(_SHRINK, 180)},
    "factors": {"factor_table": Code(_FACTOR_TABLE, 32), "reweight": Code(_REWEIGHT, 140)},
    "locks": {
        "lock_variables": Code("unsigned char excluded[${NAME}_CLASSES] = {0}, locked = 0;", 30),
        "exclude_classes": Code(
            "for (int c = 0; c < ${NAME}_CLASSES; c++)\n"
            "    if (excluded[c]) values[c] = -INFINITY;",
            70,
        ),
        "read_locks": Code(_READ_LOCKS, 120),
    },
}
