# AlgDesign's best of 100 starts for each case: Rscript algdesign.R > algdesign.json
# D is det(X'X / n)^(1 / p) in treatment coding. I is n times the mean prediction variance of the candidates.
suppressWarnings(library(AlgDesign))
set.seed(1)
numbers <- function(k, values) setNames(rep(list(values), k), letters[1:k])
two <- c(-1, 1)
three <- c(-1, 0, 1)
five <- seq(-1, 1, 0.5)
quadratic <- function(k) paste(c("(.)^2", sprintf("I(%s^2)", letters[1:k])), collapse = " + ")
labels <- function(...) setNames(lapply(c(...), function(n) LETTERS[1:n]), letters[seq_along(c(...))])
case <- function(factors, formula, runs, criterion = "D", allowed = "") as.list(environment())
cases <- list(
  case(numbers(3, three), quadratic(3), 10),
  case(numbers(3, three), quadratic(3), 14),
  case(numbers(3, five), quadratic(3), 15, "I"),
  case(numbers(2, round(seq(-1, 1, 0.1), 1)), quadratic(2), 6),
  case(numbers(4, three), quadratic(4), 20),
  case(numbers(4, three), quadratic(4), 24, "I"),
  case(numbers(5, three), quadratic(5), 26),
  case(numbers(6, three), quadratic(6), 40),
  case(numbers(6, two), "(.)^2", 24),
  case(numbers(7, two), "(.)^2", 34),
  case(numbers(10, two), ".", 14),
  case(labels(2, 3, 4, 5), ".", 15),
  case(labels(3, 3, 3, 2), "(.)^2", 30),
  case(c(labels(3, 4), list(x = five, z = five)), "a * x + b + x * z + I(x^2)", 18),
  case(c(labels(3, 4), list(x = five, z = five)), "a * x + b + x * z + I(x^2)", 18, "I"),
  case(numbers(3, five), quadratic(3), 16, "D", "(a + b <= 1) & (b + c >= -1)"),
  case(numbers(3, five), quadratic(3), 16, "I", "(a + b <= 1) & (b + c >= -1)")
)
lines <- sapply(cases, function(each) {
  candidates <- expand.grid(each$factors)
  if (nzchar(each$allowed)) candidates <- candidates[eval(parse(text = each$allowed), candidates), ]
  terms <- model.matrix(as.formula(paste("~", each$formula)), candidates)
  found <- optFederov(~ . - 1, as.data.frame(unname(terms)), each$runs, criterion = each$criterion, nRepeats = 100)
  information <- crossprod(terms[found$rows, ]) / each$runs
  value <- switch(each$criterion,
    D = det(information)^(1 / ncol(terms)),
    I = mean(rowSums(terms %*% solve(information) * terms))
  )
  values <- sapply(each$factors, function(v) paste(if (is.character(v)) dQuote(v, FALSE) else v, collapse = ", "))
  sprintf(
    '{"factors": {%s}, "formula": "%s", "runs": %d, "criterion": "%s", "allowed": "%s", "value": %.12g}',
    paste(sprintf('"%s": [%s]', names(values), values), collapse = ", "),
    each$formula, each$runs, each$criterion, each$allowed, value
  )
})
cat("[\n", paste(lines, collapse = ",\n"), "\n]\n", sep = "")
