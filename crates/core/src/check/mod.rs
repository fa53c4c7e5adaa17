//! The reason codes of `remediator check`. Every code is declared in this crate; the checks are in `remediator-check`.

pub mod reason;
