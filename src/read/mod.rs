//! Files to blocks of raw records.
