//! Factorials and orthogonal arrays as starts. They are optimal for many common requests, and exchange
//! from a random start almost never finds the larger ones.

use rand::RngExt;

use super::problem::Problem;
use crate::runtime::Generator;

/// A larger plan repeats an array of at most this many runs.
const MOST_RUNS: usize = 512;
const FRACTION_TRIES: usize = 64;

/// A column for each factor, of positions among its coarse levels.
type Array = Vec<Vec<usize>>;

/// Levels of runs × groups, with the start that is preferred in a tie first.
pub fn classical_starts(problem: &Problem, random: &mut Generator) -> Vec<Vec<usize>> {
    if problem.has_whole_plots() {
        return Vec::new();
    }
    let (n_runs, most) = (problem.n_runs(), problem.n_runs().min(MOST_RUNS));
    let counts = Vec::from_iter(problem.groups.iter().map(|group| group.coarse.len()));
    let having = |count: usize| Vec::from_iter((0..counts.len()).filter(|&g| counts[g] == count));
    let mut arrays = vec![(Vec::from_iter(0..counts.len()), full_factorial(&counts, n_runs))];
    if let two = having(2)
        && two.len() > 1
    {
        let fraction = regular_fraction(problem, &two, 1 << most.ilog2(), random);
        let mut orders = vec![most / 4 * 4, most.next_multiple_of(4)];
        orders.dedup();
        let screens = orders.into_iter().map(|order| plackett_burman(order, two.len()));
        arrays.extend(screens.map(|array| (two.clone(), array)));
        arrays.insert(if most.is_power_of_two() { 1 } else { arrays.len() }, (two, fraction));
    }
    arrays.extend([3, 5, 7].map(|prime| (having(prime), rao_hamming(prime, most, having(prime).len()))));
    let filled = |(groups, array): (Vec<usize>, Option<Array>)| {
        let mut levels = problem.random_levels(random);
        for (g, column) in groups.into_iter().zip(array?) {
            for (run, &position) in (0..n_runs).zip(column.iter().cycle()) {
                levels[run * counts.len() + g] = problem.groups[g].coarse[position];
            }
        }
        Some(levels)
    };
    arrays.into_iter().filter_map(filled).collect()
}

fn full_factorial(counts: &[usize], most: usize) -> Option<Array> {
    let size = counts.iter().try_fold(1, |size, &count| Some(size * count).filter(|&size| size <= most))?;
    let column = |stride: &mut usize, &count: &usize| {
        let column = (0..size).map(|run| run / *stride % count).collect();
        *stride *= count;
        Some(column)
    };
    Some(counts.iter().scan(1, column).collect())
}

/// A two-level fraction of `size` runs, a power of two. Each factor has a word, and is the parity of those
/// bits of the run's number. An interaction's word is the exclusive or of its factors' words.
fn regular_fraction(
    problem: &Problem,
    groups: &[usize],
    size: usize,
    random: &mut Generator,
) -> Option<Array> {
    let mut terms = vec![Vec::new(); problem.n_terms];
    for (factor, &g) in groups.iter().enumerate() {
        problem.groups[g].terms.iter().for_each(|&term| terms[term].push(factor));
    }
    terms.sort();
    terms.dedup();
    if terms.len() > size {
        return None;
    }
    let block_size = problem.strata[0].len().next_power_of_two();
    let mut best = (u64::MAX, Vec::new());
    for attempt in 0..FRACTION_TRIES.min(1 + (1 << 24) / (size * groups.len() * terms.len())) {
        // Words of odd length alone give resolution IV.
        let words = Vec::from_iter((1..size).filter(|word| attempt % 2 == 1 || word.count_ones() % 2 == 1));
        best = best.min(choose_words(&terms, groups.len(), &words, size, block_size, random));
    }
    let column = |word: &usize| (0..size).map(|run| (run & word).count_ones() as usize % 2).collect();
    Some(best.1.iter().map(column).collect())
}

/// Greedily, with its cost. What counts most is that the model's terms are aliased neither with each other
/// nor with blocks; then that main effects are clear of two-factor interactions, and those of each other.
fn choose_words(
    terms: &[Vec<usize>],
    n_factors: usize,
    words: &[usize],
    size: usize,
    block_size: usize,
    random: &mut Generator,
) -> (u64, Vec<usize>) {
    let mut in_model = Vec::from_iter((0..size).map(|word| u64::from(word % block_size == 0)));
    let (mut in_pairs, mut is_spanned) = (vec![0u64; size], Vec::from_iter((0..size).map(|word| word == 0)));
    let (mut total, mut chosen) = (0, Vec::<usize>::new());
    for factor in 0..n_factors {
        let completed = terms.iter().filter_map(|term| term.strip_suffix(&[factor]));
        let stems = Vec::from_iter(completed.map(|others| others.iter().fold(0, |w, &f| w ^ chosen[f])));
        let cost = |word: usize| {
            let aliased: u64 = stems.iter().map(|stem| in_model[stem ^ word]).sum();
            let among_pairs: u64 = chosen.iter().map(|other| in_pairs[other ^ word]).sum();
            (aliased << 40) + (in_pairs[word] << 20) + (among_pairs << 1) + u64::from(is_spanned[word])
        };
        let Some((cost, _, word)) = words.iter().map(|&w| (cost(w), random.random::<u32>(), w)).min() else {
            break;
        };
        stems.iter().for_each(|stem| in_model[stem ^ word] += 1);
        chosen.iter().for_each(|other| in_pairs[other ^ word] += 1);
        is_spanned = (0..size).map(|other| is_spanned[other] || is_spanned[other ^ word]).collect();
        total += cost;
        chosen.push(word);
    }
    (total, chosen)
}

/// The last columns of a Hadamard matrix. Where it was doubled they are a foldover, of resolution IV.
fn plackett_burman(order: usize, n_factors: usize) -> Option<Array> {
    let rows = hadamard(order).filter(|_| n_factors < order)?;
    let column = |j: usize| rows.iter().map(|row| usize::from(row[j] == row[0])).collect();
    Some((order - n_factors..order).map(column).collect())
}

/// By Sylvester's doubling and Paley's constructions for primes. Below 100 only 52 and 92 are missing.
fn hadamard(order: usize) -> Option<Vec<Vec<i8>>> {
    let matrix = |cell: &dyn Fn(usize, usize) -> i8| {
        Some((0..order).map(|i| (0..order).map(|j| cell(i, j)).collect()).collect())
    };
    let (half, sign) = (order / 2, |is_negative: bool| if is_negative { -1 } else { 1 });
    if order <= 2 {
        return matrix(&|i, j| sign(i * j == 1));
    }
    if !order.is_multiple_of(4) {
        return None;
    }
    if let Some(small) = hadamard(half) {
        return matrix(&|i, j| small[i % half][j % half] * sign(i >= half && j >= half));
    }
    if let Some(core) = conference(order) {
        return matrix(&|i, j| if i == j { 1 } else { core(i, j) });
    }
    let core = conference(half).filter(|_| half % 4 == 2)?;
    matrix(&|i, j| match (i / 2 == j / 2, i % 2 + j % 2) {
        (true, corner) => sign(corner > 0),
        (false, corner) => core(i / 2, j / 2) * sign(corner == 2),
    })
}

/// The cells off the diagonal of Paley's conference matrix, if the order is one more than a prime.
fn conference(order: usize) -> Option<impl Fn(usize, usize) -> i8> {
    let prime = order - 1;
    let mut character = vec![-1; prime];
    (1..prime).for_each(|root| character[root * root % prime] = 1);
    (2..prime).all(|divisor| !prime.is_multiple_of(divisor)).then_some(move |i: usize, j: usize| {
        match (i, j) {
            (0, _) => 1,
            (_, 0) => character[prime - 1],
            _ => character[(prime + j - i) % prime],
        }
    })
}

/// The orthogonal array of strength two whose columns are linear forms in the digits of the run's number.
fn rao_hamming(prime: usize, most: usize, n_factors: usize) -> Option<Array> {
    let n_digits = most.ilog(prime);
    let size = prime.pow(n_digits);
    let digits = |number: usize| (0..n_digits).map(move |place| number / prime.pow(place) % prime);
    let mut forms =
        Vec::from_iter((1..size).filter(|&form| digits(form).find(|&digit| digit > 0) == Some(1)));
    forms
        .sort_by_key(|&form| (form != prime.pow(form.ilog(prime)), digits(form).filter(|&d| d == 0).count()));
    let cell = |form, run| digits(form).zip(digits(run)).map(|(a, b)| a * b).sum::<usize>() % prime;
    let columns = forms.get(..n_factors).filter(|_| n_factors > 1)?.iter();
    Some(columns.map(|&form| (0..size).map(|run| cell(form, run)).collect()).collect())
}
