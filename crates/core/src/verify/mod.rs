//! `remediator verify`: what the product assumes about AWS, the record of a run, and the verdicts.

pub mod assumptions;
pub mod delivery;
pub mod names;
pub mod report;
pub mod run;
pub mod setup;
pub mod verdict;
pub mod wait;
