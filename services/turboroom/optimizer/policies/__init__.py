"""Finds a policy, in these steps. `choice` is their outline in code.

1. Cut the traffic into three to five parts of whole days (`history`).
2. Simulate about twenty constant buffers, for a table of each minute's late requests at each size
   (`lateness`).
3. Fit each kind of policy on that table (`fitting`, `schedules`). Each rise starts early, by the
   longest scale-up, the delay of the autoscaler or the export, and a minute.
4. Size each kind by simulation, which also splits it into active and standby pods (`sizing`).
5. Run each part under a policy that was fitted on the others. All get the least margin with which
   they meet the targets, and have at worst a near miss in 95% of fortnights drawn from these days.
   The plan is in doubt if no margin passes that second test, or if they have worse than a near miss
   without their margin.
6. Keep the simplest kind that no other clearly beats: constant, schedule, following, or both.
7. Fit it on all parts, give it the margin, and simulate it on all the traffic.
"""
