//! How many of a node's cores are one rank's to use.

use std::num::NonZero;

use framefeed_randomizer::Rank;

/// What launchers call the number of ranks on this node: torchrun, Open MPI, MPICH and Slurm.
const LOCAL_RANKS: [&str; 4] =
    ["LOCAL_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS", "SLURM_NTASKS_PER_NODE"];
/// The ranks that are taken to share a node if no launcher tells.
const USUAL_LOCAL_RANKS: usize = 8;

pub(super) fn share_of(rank: Rank) -> usize {
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    share(cores, rank.world(), |name| std::env::var(name).ok()?.parse().ok().filter(|&count| count > 0))
}

fn share(cores: usize, world: usize, variable: impl Fn(&str) -> Option<usize>) -> usize {
    // Slurm has already shared out the cores among its tasks, unless torchrun starts ranks within one.
    if let (Some(own), None) = (variable("SLURM_CPUS_PER_TASK"), variable(LOCAL_RANKS[0])) {
        return own.min(cores);
    }
    (cores / LOCAL_RANKS.into_iter().find_map(variable).unwrap_or(world.min(USUAL_LOCAL_RANKS))).max(1)
}

#[cfg(test)]
mod tests {
    use super::share;

    #[test]
    fn divides_the_cores_among_the_ranks_of_a_node() {
        for (cores, world, variables, expected) in [
            (64, 1, &[][..], 64),
            (64, 4, &[], 16),
            (64, 128, &[], 8),
            (64, 128, &[("LOCAL_WORLD_SIZE", 2)], 32),
            (6, 128, &[("SLURM_CPUS_PER_TASK", 6), ("SLURM_NTASKS_PER_NODE", 8)], 6),
            (48, 128, &[("SLURM_CPUS_PER_TASK", 48), ("LOCAL_WORLD_SIZE", 4)], 12),
            (2, 8, &[], 1),
        ] {
            let variable =
                |name: &str| variables.iter().find(|(own, _)| *own == name).map(|(_, value)| *value);
            assert_eq!(share(cores, world, variable), expected, "{variables:?}");
        }
    }
}
