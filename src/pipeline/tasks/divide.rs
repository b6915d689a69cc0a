//! The `divide` task, which reads a large file through. It takes the checksum, and finds where each part starts:
//! at which byte, line and record.

use serde::{Deserialize, Serialize};

use super::graph::{Stage, Task};
use super::results::Results;
use super::spool::{Section, SpoolWriter};
use super::worker::Attempt;
use crate::account::Origin;
use crate::dataset::manifest::SourceRecord;
use crate::read::FileSpan;
use crate::{Error, Result};

/// A section for each part.
const SPANS: &str = "spans";

/// The result of `divide`.
#[derive(Serialize, Deserialize)]
pub(super) struct DivideRecord {
    pub source: SourceRecord,
    /// The digest of its file.
    spans: String,
}

impl Results<'_> {
    /// The part of a file that a task reads. None if it reads whole files.
    pub fn span(&self, task: &Task) -> Result<Option<FileSpan>> {
        let Some(divider) = task.divider else { return Ok(None) };
        let graph = &self.tasks.graph;
        let slice = graph.slice(task)?;
        let section = Section { number: slice.part.unwrap_or(0), of: slice.sources[0].parts };
        self.open(graph.task(Stage::Divide, divider)?, SPANS)?.section(section)?.only_value().map(Some)
    }
}

impl Attempt<'_> {
    pub fn divide(&self) -> Result<DivideRecord> {
        let (sources, planned) = (self.sources()?, &self.tasks.graph.slice(self.task)?.sources[0]);
        let source = &sources.list[0];
        let divide = || {
            let mut input = sources.open(source)?;
            sources.select(source, &mut input, &self.tasks.schedule.recipe)?;
            let spans = input.divide(planned.parts, &|done| {
                self.options.report("dividing", done, Some(planned.file.stamp.bytes));
                self.options.check()
            })?;
            Ok((spans, source.finish(input)?))
        };
        let (spans, source) = divide().map_err(|error| sources.suggest_documents(source.named(error)))?;
        let mut spool = SpoolWriter::create(self.folder.join(SPANS))?;
        for (part, span) in spans.iter().enumerate() {
            spool.move_to_section(part).and_then(|()| spool.write_value(span))?;
        }
        Ok(DivideRecord { source, spans: spool.finish()? })
    }

    /// The number of the slice's first record, within its first file.
    pub fn first_row(&self) -> u64 {
        self.span.map_or(0, |span| span.first_record)
    }

    /// Where the slice starts. A pass over it counts sources and rows from there.
    pub fn start(&self) -> Origin {
        Origin { source: self.task.first_source, row: self.first_row(), line: 0 }
    }

    /// Fails unless a pass has found as many records as `divide`, on which the row numbers of later parts rest.
    pub fn confirm_records(&self, found: u64) -> Result<()> {
        match self.span.filter(|span| span.records != found) {
            None => Ok(()),
            Some(FileSpan { records, .. }) => Err(Error::Internal(format!(
                "{} found {found} records, and divide {records}",
                self.task.name()
            ))),
        }
    }
}
