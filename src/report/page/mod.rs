//! The report as one page that needs no network and runs no script.

mod charts;
mod html;

use charts::{Bar, Bars, bars, growth, histogram, histogram_end, legend};
use html::{Html, all, columns, html, section, table};

use super::findings::Finding;
use super::funnel::{funnel, steps};
use super::inspect::{Inspection, id_use, spread_rows};
use super::rows::{DecodedRow, RowChoice};
use super::show::{RowView, ShownLine};
use super::sources::source_rows;
use super::summary::{inputs, ledger, shards};
use super::survey::{CLASSES_SHOWN, IdKind, Label};
use super::text::{counted, grouped, percent};
use crate::Result;
use crate::dataset::manifest::{Manifest, SplitRecord};
use crate::recipe::word_for;

/// Charts show this many splits, one for each colour of the style sheet. Tables show them all.
const SERIES: usize = 4;
const RAREST_SHOWN: usize = 3;
const UNKNOWN_WORDS: usize = 20;
const SAMPLES: u64 = 3;
const SAMPLE_TOKENS: usize = 120;
const SAMPLE_CHARACTERS: usize = 400;

struct ReportPage<'a> {
    inspection: &'a Inspection<'a>,
    manifest: &'a Manifest,
    splits: Vec<(&'a String, &'a SplitRecord)>,
}

impl Inspection<'_> {
    pub fn page(&self) -> Result<String> {
        let manifest = self.dataset.manifest();
        let splits = manifest.splits_in_order().into_iter().take(SERIES).collect();
        let page = ReportPage { inspection: self, manifest, splits };
        let path = self.dataset.path();
        let whole = std::path::absolute(path).unwrap_or_default();
        let name = whole.file_name().unwrap_or(path.as_os_str()).to_string_lossy();
        let balances = self.survey.labels.iter().map(|label| page.balance(label));
        let charts =
            [page.lengths(), page.padding(), all(balances), page.ids(), page.vectors(), page.unknown()];
        let sections = [
            columns(all(charts)),
            page.rows(),
            page.sources(),
            page.funnel(),
            page.reasons(),
            page.samples()?,
            columns(page.provenance()?),
        ];
        let document = html!(
            "<!doctype html>\n<html lang='en'><head><meta charset='utf-8'>\n\
             <meta http-equiv='Content-Security-Policy' content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
             <meta name='viewport' content='width=device-width, initial-scale=1'>\n\
             <title>{} · Shardwright</title>\n<style>\n{}</style></head>\n\
             <body><header><h1>{}</h1><p class='note'>{}</p></header>\n{}{}<main>\n{}</main></body></html>\n",
            &name,
            Html(include_str!("style.css").into()),
            &name,
            shards(manifest),
            page.findings(),
            page.figures(),
            all(sections),
        );
        Ok(document.0)
    }
}

/// The fact in bold, and the flag that helps as code.
fn finding(Finding { level, text }: &Finding) -> Html {
    let (fact, remedy) =
        text.rsplit_once("; ").map_or((text.as_str(), None), |(fact, rest)| (fact, Some(rest)));
    let remedy =
        remedy.map(|remedy| match remedy.split_once(" would ").filter(|_| remedy.starts_with("--")) {
            Some((flag, effect)) => html!("; <code>{}</code> would {}", flag, effect),
            None => html!("; {}", remedy),
        });
    let level = word_for(level);
    html!("<li class='{}'><em>{}</em><span><b>{}</b>{}</span></li>", &level, &level, fact, all(remedy))
}

fn chips<'a>(items: impl IntoIterator<Item = &'a String>) -> Html {
    all(items.into_iter().map(|item| html!("<span>{}</span> ", clipped(item))))
}

fn clipped(text: &str) -> String {
    super::text::clipped(text, SAMPLE_CHARACTERS)
}

impl ReportPage<'_> {
    fn names(&self) -> Vec<&str> {
        self.splits.iter().map(|(name, _)| name.as_str()).collect()
    }

    fn findings(&self) -> Html {
        match &self.inspection.findings[..] {
            [] => html!("<ul class='findings'><li><em>fine</em><span>Nothing stands out.</span></li></ul>\n"),
            findings => html!("<ul class='findings'>{}</ul>\n", all(findings.iter().map(finding))),
        }
    }

    fn figures(&self) -> Html {
        let sum =
            |of: fn(&SplitRecord) -> u64| self.manifest.splits.values().map(of).fold(0, u64::saturating_add);
        let (ids, padding) = (sum(|split| split.ids_and_padding().0), sum(|split| split.ids_and_padding().1));
        let written = sum(|split| split.rows.written);
        let left_out = sum(|split| split.rows.read.saturating_sub(split.rows.written));
        let mut figures = vec![
            (grouped(written), if written == 1 { "row written" } else { "rows written" }),
            (grouped(left_out), if left_out == 1 { "row left out" } else { "rows left out" }),
            (grouped(ids), "ids"),
            (percent(padding, ids.saturating_add(padding)), "padding"),
        ];
        figures.extend(self.inspection.survey.ids.as_ref().map(|ids| {
            (
                grouped(ids.possible),
                if ids.kind == IdKind::Hashed { "hash slots" } else { "in the vocabulary" },
            )
        }));
        let figure = |(figure, name): &(String, &str)| html!("<p><b>{}</b>{}</p>", figure, name);
        html!("<div class='figures'>{}</div>\n", all(figures.iter().map(figure)))
    }

    fn lengths(&self) -> Html {
        let recipe = &self.manifest.recipe;
        let by = recipe.text_fields().find(|text| Some(&text.name) == recipe.buckets.by.as_ref());
        let orders =
            by.filter(|_| !recipe.conventions().fasttext_text).and_then(|text| text.ngrams).unwrap_or(1);
        let series = self.splits.iter().enumerate().filter_map(|(number, (name, split))| {
            let lengths = self.inspection.survey.lengths.get(*name).filter(|lengths| lengths.rows() > 0)?;
            Some((
                number,
                name,
                lengths,
                split.buckets.iter().map(|bucket| bucket.bucket).collect::<Vec<_>>(),
            ))
        });
        let end =
            series.clone().map(|(_, _, lengths, edges)| histogram_end(lengths, &edges)).max().unwrap_or(1);
        let charts = series
            .map(|(number, name, lengths, edges)| histogram(number, name, lengths, &edges, end, orders));
        let body = all(charts.chain([table(&self.inspection.length_rows(), "numbers")]));
        section("Lengths", "Rows by their number of ids. Dashed lines are bucket edges.", body)
    }

    fn padding(&self) -> Html {
        let mut buckets = std::collections::BTreeMap::<u32, Vec<Bar>>::new();
        for (series, (_, split)) in self.splits.iter().enumerate() {
            let (ids, padding) = split.ids_and_padding();
            let share = |positions: u64| positions as f64 / ids.saturating_add(padding).max(1) as f64;
            for bucket in &split.buckets {
                let padded = percent(bucket.padding, bucket.ids.saturating_add(bucket.padding));
                let figure = format!("{}, {padded}", counted(bucket.rows, "row"));
                let bar = Bar { series, filled: share(bucket.ids), faint: share(bucket.padding), figure };
                buckets.entry(bucket.bucket).or_default().push(bar);
            }
        }
        let groups: Vec<_> =
            buckets.into_iter().map(|(bucket, bars)| Bars { name: grouped(bucket.into()), bars }).collect();
        let note =
            "Each bucket's share of its split's positions. The faint part and the percentage are padding.";
        section("Padding by bucket", note, all([legend(&self.names()), bars(&groups, 0.0)]))
    }

    fn balance(&self, label: &Label) -> Html {
        let splits = self.names();
        let ids = label.ranked(splits.first().unwrap_or(&""));
        let title = format!("Balance of {}", label.column);
        if ids.is_empty() {
            return section(&title, "", table(&spread_rows(label, &splits), "numbers"));
        }
        // With too many values to draw, show the commonest and the rarest.
        let rarest = ids.len().saturating_sub(RAREST_SHOWN);
        let shown = ids
            .iter()
            .enumerate()
            .filter(|(rank, _)| *rank < CLASSES_SHOWN - RAREST_SHOWN || *rank >= rarest);
        let group = |(_, id): (usize, &i64)| {
            let bar = |(series, split): (usize, &&str)| {
                let (count, total) = (label.count(split, *id), label.whole(split));
                let figure = format!("{} ({})", grouped(count), percent(count, total));
                Bar { series, filled: count as f64 / total.max(1) as f64, faint: 0.0, figure }
            };
            Bars { name: clipped(&label.name(*id)), bars: splits.iter().enumerate().map(bar).collect() }
        };
        let which = if ids.len() > CLASSES_SHOWN { ": the commonest, then the rarest" } else { "" };
        let note = format!("Shares of each split, for {}{which}.", counted(ids.len() as u64, "value"));
        section(&title, &note, all([legend(&splits), bars(&shown.map(group).collect::<Vec<_>>(), 0.0)]))
    }

    fn ids(&self) -> Html {
        let Some(ids) = &self.inspection.survey.ids else { return Html::default() };
        let (title, load) = match ids.kind {
            IdKind::Hashed => ("Hash load", bars(&[share("slots in use", ids.used, ids.possible)], 1.0)),
            IdKind::Vocabulary | IdKind::Subwords => ("Vocabulary growth", Html::default()),
        };
        let note = format!("Distinct ids by rows read. In {}, {}.", ids.column, id_use(ids));
        section(title, &note, all([growth(self.names().first().unwrap_or(&""), &ids.growth), load]))
    }

    fn vectors(&self) -> Html {
        let Some(embeddings) = &self.manifest.embeddings else { return Html::default() };
        let it = &embeddings.coverage;
        let shares = [
            share("entries", it.entries_found, it.entries),
            share("occurrences", it.occurrences_found, it.occurrences),
        ];
        let note =
            format!("How much of {} has a vector of {} numbers.", embeddings.vocabulary, it.dimensions);
        section("Vector coverage", &note, bars(&shares, 1.0))
    }

    fn unknown(&self) -> Html {
        let uses =
            self.splits.iter().flat_map(|(name, split)| split.vocabularies.iter().map(move |it| (name, it)));
        let lists = uses.filter(|(_, (_, used))| used.unknown > 0).map(|(split, (vocabulary, used))| {
            let words = used.commonest_unknown.iter().take(UNKNOWN_WORDS);
            let words = words.map(|(word, count)| {
                html!("<span>{} <small>{}</small></span> ", clipped(word), grouped(*count))
            });
            let rate = percent(used.unknown, used.ids);
            html!("<h3>{}: {} of {}</h3><p class='chips'>{}</p>", split, rate, vocabulary, all(words))
        });
        section(
            "Unknown words",
            "The share of ids that are unknown, and the commonest words behind them.",
            all(lists),
        )
    }

    fn rows(&self) -> Html {
        let note = "Every row read is written, skipped or rejected.";
        section("Rows", note, table(&ledger(self.manifest), "numbers"))
    }

    /// Bars for the training split, and figures for all.
    fn funnel(&self) -> Html {
        let (steps, Some((name, training))) = (steps(self.manifest), self.splits.first()) else {
            return all([]);
        };
        let mut left = training.rows.read;
        let groups = steps.into_iter().map(|step| {
            let dropped = step.dropped[0];
            left = left.saturating_sub(dropped);
            let bar = Bar { series: 0, filled: left as f64, faint: dropped as f64, figure: grouped(left) };
            Bars { name: step.name, bars: vec![bar] }
        });
        let groups: Vec<_> = groups.collect();
        if groups.is_empty() {
            return all([]);
        }
        let note = format!(
            "The rows of {name} that are left after each step. filtered.parquet lists those that a filter dropped."
        );
        section("Funnel", &note, all([bars(&groups, 0.0), table(&funnel(self.manifest), "numbers")]))
    }

    fn reasons(&self) -> Html {
        let reasons = self.inspection.survey.reasons.iter().map(|reason| {
            let (it, rows) = (&reason.first, counted(reason.rows, "row"));
            let place = format!("The first is in {}, line {}", it.file, it.line);
            let (outcome, raw) = (word_for(it.outcome), clipped(it.raw.trim_end()));
            html!(
                "<article><h3>{} {}: {}</h3><p class='note'>{}</p><pre>{}</pre></article>",
                rows,
                outcome,
                &it.reason,
                place,
                raw
            )
        });
        section("Rows left out", "rejects.jsonl lists each one.", all(reasons))
    }

    fn sources(&self) -> Html {
        let rows = source_rows(&self.inspection.survey.sources);
        let note =
            "A cut document is stored in several pieces. Fill is the share of a row that is not padding.";
        all((!rows.is_empty()).then(|| section("Tokens by source", note, table(&rows, "numbers"))))
    }

    fn samples(&self) -> Result<Html> {
        let mut rows = Vec::new();
        for split in self.names() {
            let choice =
                RowChoice { split: Some(split.into()), limit: Some(SAMPLES), ..RowChoice::default() };
            choice.each(self.inspection.dataset, |row| {
                rows.push(self.sample(&row));
                Ok(())
            })?;
        }
        Ok(section("Sample rows", "The first of each split, decoded from the shards.", all(rows)))
    }

    fn sample(&self, row: &DecodedRow<'_>) -> Html {
        let RowView { heading, lines, by_token } = row.view(self.manifest, false);
        let lines = lines.into_iter().map(|(name, line)| match line {
            ShownLine::Text(text) => html!("<dt>{}</dt><dd>{}</dd>", name, clipped(&text)),
            ShownLine::Items(items, more) => {
                let more = more + items.len().saturating_sub(SAMPLE_TOKENS);
                let more = all((more > 0).then(|| html!("<small>and {} more</small>", grouped(more as u64))));
                html!(
                    "<dt>{}</dt><dd class='chips'>{}{}</dd>",
                    name,
                    chips(items.iter().take(SAMPLE_TOKENS)),
                    more
                )
            }
        });
        let column = |at: usize| by_token.iter().take(SAMPLE_TOKENS).map(|row| clipped(&row[at])).collect();
        let across: Vec<Vec<String>> = (0..by_token.first().map_or(0, Vec::len)).map(column).collect();
        html!("<article><h3>{}</h3>{}<dl>{}</dl></article>", heading, table(&across, "tokens"), all(lines))
    }

    fn provenance(&self) -> Result<Html> {
        let read = all(inputs(self.manifest).into_iter().map(|line| html!("<li>{}</li>", line)));
        let recipe = all(self.manifest.recipe.to_toml()?.lines().map(|line| html!("{}\n", line)));
        let made = html!(
            "<ul>{}</ul><details><summary>The whole recipe</summary><pre>{}</pre></details>",
            read,
            recipe
        );
        let sizes = table(&self.inspection.size_rows(), "numbers");
        let appends = super::appends::append_rows(self.manifest);
        let appends = (!appends.is_empty()).then(|| section("Appends", "", table(&appends, "numbers")));
        Ok(all([section("How it was made", "", made)]
            .into_iter()
            .chain(appends)
            .chain([section("Sizes", "", sizes)])))
    }
}

fn share(name: &str, part: u64, whole: u64) -> Bars {
    let filled = part as f64 / whole.max(1) as f64;
    let bar = Bar { series: 0, filled, faint: (1.0 - filled).max(0.0), figure: percent(part, whole) };
    Bars { name: name.into(), bars: vec![bar] }
}
