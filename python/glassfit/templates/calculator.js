{# The wiring of the calculator's form. The model is `calculate`, which the exporter writes. #}
{% autoescape false %}
(() => {
"use strict";
{{ functions }}
function calculate(cells) {
{% for name, expression in definitions.items() %}
const {{ name }} = {{ expression }};
{% endfor %}
return { {% for name, expression in results.items() %}{{ name }}: {{ expression }}, {% endfor %} };
}
const page = {{ page }};
{% endautoescape %}
const byId = id => document.getElementById("calc-" + id);
const make = (tag, children, properties) => {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
};
const rounded = (x, digits) => +x.toPrecision(digits);
const number = (x, digits) => !isFinite(x) ? "no limit"
  : x && (ABS(x) < 1e-4 || ABS(x) >= 1e12) ? rounded(x, digits).toExponential().replace(/-(?=\d$)/, "-0")
  : (ABS(x) >= 10 ** (digits - 1) ? Math.round(x) : rounded(x, digits) + 0).toLocaleString("en", {maximumFractionDigits: 20});
const percent = p => p > 0 && p < 0.001 ? "under 0.1%" : p > 0.999 && p < 1 ? "over 99.9%" : (100 * p).toFixed(1) + "%";
const datum = (x, text = page.isShare && isFinite(x) ? percent(x) : number(x, 4)) => make("data", [text], {value: x});
const whole = x => datum(x, String(x));
const bar = (children, size) => make("li", children, {style: "--size:" + size});

const inputs = page.inputs.map(own => ({...own, field: byId(own.place), slider: byId(own.place + "-slider")}));
const read = ({field, type}) => type === "select" ? parseInt(field.value) : field.valueAsNumber;
const write = ({field, type}, x) => type === "select" ? field.value = x : field.valueAsNumber = x ?? NaN;
const written = ({field, type}, x) => isNaN(x) ? "missing" : type === "select" ? field.selectedOptions[0].textContent
  : type !== "number" ? field.value.replace("T", " ") : String(ABS(x) >= 1e6 ? Math.round(x) : rounded(x, 6));

function doubt(own, x) {
  if (isNaN(x)) return own.had_missing ? "" : "is missing, which it never was in training";
  if (own.type === "select") return x < 0 && own.field.options[0].value >= 0 ? "has a new label" : "";
  return x < own.ends[0] || x > own.ends[1] ? `is outside the training range (${own.range})` : "";
}

function effect({scale, rises, quantity}, size) {
  const isLog = scale.startsWith("log-"), factor = EXP(Math.min(size, 700));
  if (isLog && factor >= (rises ? 2 : 10)) return `${rises ? "multiplies" : "divides"} ${quantity} by ${number(rounded(factor, 2), 3)}`;
  const [amount, digits, unit] = isLog ? [100 * (factor - 1) / (rises ? 1 : factor), 2, "%"]
    : scale === "probability" ? [100 * size, 2, " percentage points"] : [size, 3, ""];
  return `${rises ? "raises" : "lowers"} ${quantity} by ${number(rounded(amount, digits), 3)}${unit}`;
}

function reasons({shares, direction}, cells) {
  const n = page.subjects.length, opposite = page.directions.length > 2 ? direction % n * n + FLOOR(direction / n) : 1 - direction;
  const sides = [direction, opposite].filter(k => page.directions[k]).map(k => page.directions[k]);
  const sizes = sides.map(({weights}) => inputs.map(own => DOT(shares[own.place] ?? [], weights)));
  const largest = Math.max(...sizes.flat().map(ABS));
  return sides.flatMap((side, k) => {
    const ranked = inputs.map((own, j) => [own, sizes[k][j]]).filter(([, size]) => size > 1e-9 * largest).sort((a, b) => b[1] - a[1]);
    const items = ranked.slice(0, k ? 3 : 5).map(([own, size]) =>
      bar([`${own.name} = ${written(own, cells[own.place])} ${effect(side, size)}`], size / largest));
    const heading = make("h4", [`Towards ${side.outcome}`]);
    return items.length ? [heading, make("ol", items, {className: k ? "calc-opposed" : "calc-towards"})] : [];
  });
}

function show(result, cells) {
  const {outputs, choice, intervals, points, shares} = result, k = page.positive ?? choice, hasClasses = outputs.length > 1;
  const decision = ["Decision: ", make("data", [page.subjects[choice]], {value: choice}), page.threshold && ` (the threshold is ${page.threshold})`];
  byId("result").replaceChildren(
    make("p", [`${hasClasses ? "Probability of" : "Predicted"} ${page.subjects[k]}: `, datum(outputs[k])], {className: "calc-output"}),
    ...points.length ? [make("p", ["Total points: ", whole(SUM(points.map(([, x]) => x)))], {className: "calc-total"})] : [],
    ...intervals.filter(([, low]) => !isNaN(low)).map(([label, low, high]) => make("p", [label + ": ", datum(low), " to ", datum(high)], {className: "calc-interval"})),
    ...hasClasses ? [make("p", decision, {className: "calc-decision"})] : []);
  if (outputs.length > 2) byId("classes").replaceChildren(
    make("h4", ["Probabilities"]), make("ul", outputs.map((p, j) => bar([page.subjects[j] + ": ", datum(p)], p))));
  if (points.length) byId("points").replaceChildren(
    make("h4", ["Points"]), make("ul", points.map(([name, x]) => make("li", [name + ": ", whole(x)]))));
  byId("reasons").replaceChildren(...reasons(result, cells));
  byId("shares")?.replaceChildren(...inputs.filter(own => !own.is_role).map(own =>
    make("tr", [make("th", [own.name], {scope: "row"}), ...shares[own.place].map(x => make("td", [datum(x, number(x, 4))]))])));
}

function update() {
  const cells = [], doubts = [], unread = [];
  for (const own of inputs) {
    const x = cells[own.place] = read(own), why = doubt(own, x);
    const isUnread = own.field.validity.badInput || (own.is_required && isNaN(x));
    if (isUnread) unread.push(own.name);
    else if (why) doubts.push(`${own.name} ${why}`);
    own.field.setAttribute("aria-invalid", isUnread || !!why);
    if (own.slider && !isNaN(x)) own.slider.value = ARGMAX(own.stops.map(stop => -ABS(stop - x)));
    own.slider?.setAttribute("aria-valuetext", written(own, x));
  }
  const result = calculate(cells), hasAnswer = !unread.length && result.outputs.every(isFinite);
  byId("details").hidden = !hasAnswer;
  byId("outside").hidden = !doubts.length;
  byId("outside").lastChild.textContent = doubts.join("; ") + ".";
  if (hasAnswer) return show(result, cells);
  byId("result").replaceChildren(make("p", [unread.length ? `Enter a value for ${unread.join(", ")}.`
    : page.hasWithheld ? "There is no answer, because too few training rows are like this case."
    : "The model has no answer for these values, as when it would take the logarithm of 0."]));
}

function reset() {
  for (const own of inputs) write(own, own.typical);
  update();
}

for (const own of inputs) {
  own.field.addEventListener("input", update);
  own.slider?.addEventListener("input", () => { write(own, own.stops[own.slider.value]); update(); });
}
byId("reset").addEventListener("click", reset);
reset();
})();
