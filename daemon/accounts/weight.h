/* Under --sample, how many blocks of its size a recorded block stands for. */
#pragma once

#include <math.h>
#include <stdint.h>

/* The weight is the inverse of the block's chance of being sampled. It is rounded up or down at random, so that
 * the mean is right. The random number is a hash of the block's number, so that its free gets the same weight. */
static inline uint64_t weight_of_sample(uint64_t size, uint64_t number, uint64_t sample_bytes)
{
    double chance = -expm1(-(double)(size ? size : 1) / (double)sample_bytes);
    double rounding = ldexp((double)((number + 1) * 0x9e3779b97f4a7c15 >> 32), -32);

    return (uint64_t)(1 / chance + rounding);
}
