/* Tiles that are bound for a GPU, but whose codec has no kernel. CPU threads decode them and pack
 * their values into pinned slots, from which one launch restores as many as lie there. */
#ifndef HR_LOADER_PACKED_H
#define HR_LOADER_PACKED_H

#include "loader/crew.h"
#include "loader/workspace.h"

/* Queues the window's host batches. The workspace and the `slot_count` slots must be idle; it takes
 * those that it needs and that are still NULL. */
HR_NODISCARD hr_status hr_pack_batches(hr_crew *crew, const hr_workspace *workspace,
                                       hr_slot **slots, size_t slot_count);

#endif
