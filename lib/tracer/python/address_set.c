#include "tracer/python/address_set.h"

#include "tracer/system/lock.h"

#define REGION_SIZE (ADDRESS_SET_REGION_WORDS * sizeof(uint64_t))

_Atomic uint64_t *_Atomic address_set_regions[ADDRESS_SET_REGIONS];

/* The regions that are mapped lie between these two, which the lock guards. */
static size_t first_region = ADDRESS_SET_REGIONS;
static size_t end_region;

static COLD void map_region(size_t region)
{
    KEEP_ERRNO;

    HOLD_LOCK;
    void *words = address_set_regions[region] ? NULL : system_map(REGION_SIZE);
    if (words) {
        /* Most programs touch only a few pages of the region, so huge pages would waste memory. */
        system_call(SYS_madvise, words, REGION_SIZE, MADV_NOHUGEPAGE);
        first_region = MIN(first_region, region);
        end_region = MAX(end_region, region + 1);
        address_set_regions[region] = words;
    }
}

bool address_set_add(const void *block)
{
    size_t region = address_set_region(block);

    if (!address_set_regions[region])
        map_region(region);
    if (!address_set_regions[region])
        return false;
    address_set_regions[region][address_set_word(block)] |= UINT64_C(1) << address_set_bit(block);
    return true;
}

void address_set_remove(const void *block)
{
    address_set_regions[address_set_region(block)][address_set_word(block)] &= ~(UINT64_C(1) << address_set_bit(block));
}

void address_set_clear(void)
{
    for (size_t region = first_region; region < end_region; region++)
        if (address_set_regions[region])
            system_call(SYS_madvise, address_set_regions[region], REGION_SIZE, MADV_DONTNEED);
}
