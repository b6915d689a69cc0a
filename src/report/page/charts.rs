//! Charts. Shapes stretch with the page and labels are plain text, so they stay legible on a phone.

use super::html::{Html, all, html};
use crate::bucket::Lengths;
use crate::report::inspect::quantile;
use crate::report::text::{counted, grouped, share};

const MOST_BINS: u32 = 72;
/// The least room between two labels of an axis, as a percentage of its length.
const LABEL_ROOM: f64 = 11.0;

fn hundredths(part: u64, whole: u64) -> f64 {
    share(part, whole).min(100.0)
}

/// A position or size as a percentage, without the sign.
fn at(part: u64, whole: u64) -> String {
    format!("{:.2}", hundredths(part, whole))
}

/// A bar for each series, each filled to its part of the whole.
pub(super) struct Bars {
    pub name: String,
    pub bars: Vec<Bar>,
}

pub(super) struct Bar {
    pub series: usize,
    pub filled: f64,
    /// Drawn faintly, after what is filled.
    pub faint: f64,
    pub figure: String,
}

/// The longest bar takes the whole width, unless that stands for `at_least`.
pub(super) fn bars(groups: &[Bars], at_least: f64) -> Html {
    let lengths = groups.iter().flat_map(|group| &group.bars).map(|bar| bar.filled + bar.faint);
    let longest = lengths.fold(at_least, f64::max).max(f64::MIN_POSITIVE);
    let width = |length: f64| format!("{:.2}", length * 100.0 / longest);
    let bar = |bar: &Bar| {
        html!(
            "<span class='bar s{}'><i style='width:{}%'></i><u style='width:{}%'></u></span><small>{}</small>",
            bar.series.to_string(),
            width(bar.filled),
            width(bar.faint),
            &bar.figure,
        )
    };
    let group = |group: &Bars| {
        let (name, span) = (&group.name, group.bars.len().max(1).to_string());
        html!(
            "<b title='{}' style='grid-row:span {}'>{}</b>{}",
            name,
            span,
            name,
            all(group.bars.iter().map(bar))
        )
    };
    if groups.is_empty() {
        Html::default()
    } else {
        html!("<div class='bars'>{}</div>", all(groups.iter().map(group)))
    }
}

pub(super) fn legend(series: &[&str]) -> Html {
    let key = |(number, name): (usize, &&str)| {
        html!("<span class='s{}'><i></i>{}</span>", number.to_string(), name)
    };
    html!("<p class='legend'>{}</p>", all(series.iter().enumerate().map(key)))
}

fn plot(series: usize, title: &str, top: &str, shapes: Html, labels: Html) -> Html {
    html!(
        "<figure class='s{}'><figcaption><b>{}</b><span>{}</span></figcaption>\
         <svg viewBox='0 0 100 100' preserveAspectRatio='none' role='img' aria-label='{}'>{}</svg>\
         <div class='axis'>{}</div></figure>",
        series.to_string(),
        title,
        top,
        title,
        shapes,
        labels,
    )
}

/// Labels for as many of these ascending values as have room, the last ones first.
fn axis(values: &[u64], end: u64) -> Html {
    let mut taken = f64::INFINITY;
    all(values.iter().rev().filter_map(|value| {
        let position = hundredths(*value, end);
        (taken - position >= LABEL_ROOM).then(|| {
            taken = position;
            let (left, shift) = (
                at(*value, end),
                if position > 95.0 {
                    "100"
                } else if position < 2.0 {
                    "0"
                } else {
                    "50"
                },
            );
            html!("<span style='left:{}%;translate:-{}%'>{}</span>", left, shift, grouped(*value))
        })
    }))
}

/// Where histograms end, so that a few very long rows do not flatten them.
pub(super) fn histogram_end(lengths: &Lengths, edges: &[u32]) -> u32 {
    let most = quantile(lengths, 0.995);
    edges.iter().copied().find(|edge| (most..=most.saturating_mul(2)).contains(edge)).unwrap_or(most).max(1)
}

/// With n-grams of `orders` orders, only every such length occurs, so bins are a multiple of it wide.
pub(super) fn histogram(
    series: usize,
    split: &str,
    lengths: &Lengths,
    edges: &[u32],
    end: u32,
    orders: u32,
) -> Html {
    let width = u64::from(end.div_ceil(MOST_BINS).next_multiple_of(orders.max(1)));
    let end = u64::from(end);
    let (mut bins, mut beyond) = (vec![0; end.div_ceil(width) as usize], 0);
    for (length, rows) in lengths.iter().map(|(length, rows)| (u64::from(length), rows)) {
        *if length > end { &mut beyond } else { &mut bins[(length.saturating_sub(1) / width) as usize] } +=
            rows;
    }
    let tallest = bins.iter().copied().max().unwrap_or_default();
    let bins = (0..).zip(&bins).filter(|(_, rows)| **rows > 0).map(|(bin, rows)| {
        let (start, stop) = (bin * width, end.min((bin + 1) * width));
        let height = hundredths(*rows, tallest).max(1.0);
        html!(
            "<rect x='{}' y='{}' width='{}' height='100'><title>{}</title></rect>",
            at(start, end),
            format!("{:.2}", 100.0 - height),
            // A little overlap hides the seams that rounding leaves.
            format!("{:.2}", hundredths(stop - start, end) + 0.05),
            format!("{} to {stop} ids: {}", start + 1, counted(*rows, "row")),
        )
    });
    let mut edges: Vec<u64> =
        edges.iter().map(|edge| u64::from(*edge)).filter(|edge| (1..=end).contains(edge)).collect();
    let lines = all(edges.iter().map(|edge| html!("<path class='edge' d='M{} 0V100'/>", at(*edge, end))));
    if edges.is_empty() {
        edges.extend([end / 2, end]);
    }
    edges.insert(0, 0);
    let top = if beyond > 0 {
        format!("and {} beyond {}", counted(beyond, "row"), grouped(end))
    } else {
        String::new()
    };
    plot(series, split, &top, all(bins.chain([lines])), axis(&edges, end))
}

/// A rising line through points of rows read and ids seen.
pub(super) fn growth(split: &str, points: &[(u64, u64)]) -> Html {
    let Some(&(rows, ids)) = points.last().filter(|(rows, _)| *rows > 0) else { return Html::default() };
    let point = |(x, y): &(u64, u64)| format!("{},{:.2} ", at(*x, rows), 100.0 - hundredths(*y, ids) * 0.98);
    let line: String = points.iter().map(point).collect();
    let shapes = html!("<polygon points='{}100,100'/><polyline points='{}'/>", &line, &line);
    plot(0, split, &counted(ids, "id"), shapes, axis(&[0, rows / 2, rows], rows))
}
