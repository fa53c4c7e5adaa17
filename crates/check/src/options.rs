//! The command-line options that change a finding or its fix.

#[derive(Clone, Copy, Debug, Default)]
pub struct Options<'o> {
    /// The desired size for the repair of a node group.
    pub desired: Option<u32>,
    /// For the printed commands.
    pub table: Option<&'o str>,
    /// For the printed commands, if the plan gives a resource no region.
    pub region: Option<&'o str>,
}
